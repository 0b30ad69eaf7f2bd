//! Read-only bytes that can be shared between threads, and that come from a mapped file or from a buffer.

use super::pages::page_size;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::{Arc, Once};

#[derive(Debug)]
enum ByteStorage {
    Mapped(memmap2::Mmap),
    Owned(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct SharedBytes(Arc<ByteStorage>);

impl SharedBytes {
    /// Maps the file instead of reading it, so that only the touched pages of a huge library cost anything.
    pub fn map(file: &File) -> io::Result<Self> {
        static SIGBUS_HANDLER: Once = Once::new();
        SIGBUS_HANDLER.call_once(survive_truncation);
        // SAFETY: another process can rewrite the file, but its bytes are only parsed as untrusted data, with bounds
        // that do not change, and pages that are cut off read as zeroes.
        let map = unsafe { memmap2::Mmap::map(file) }?;
        Ok(Self(Arc::new(ByteStorage::Mapped(map))))
    }

    /// Takes the pages of a mapped file out of dbgprof's memory. They come back if they are read again.
    pub fn release_pages(&self) {
        if let ByteStorage::Mapped(map) = &*self.0 {
            // SAFETY: the mapping is read-only and shared with the file, so no byte of it changes.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

/// Installs a SIGBUS handler that maps zeroes over the faulting page. `cp` truncates a library that it replaces, and
/// touching a mapped page past a file's end raises SIGBUS.
fn survive_truncation() {
    extern "C" fn map_zero_page(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let size = page_size();
        // SAFETY: the kernel passes a valid siginfo_t, and the page that is replaced no longer has a file behind it.
        // Both calls are plain system calls.
        unsafe {
            let (page, flags) = (
                (*info).si_addr().map_addr(|at| at / size * size),
                libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            );
            if (*info).si_code != libc::BUS_ADRERR
                || libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
            {
                libc::abort();
            }
        }
    }
    // SAFETY: the handler is async-signal-safe.
    let _ = unsafe {
        sigaction(
            Signal::SIGBUS,
            &SigAction::new(SigHandler::SigAction(map_zero_page), SaFlags::SA_SIGINFO, SigSet::empty()),
        )
    };
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(ByteStorage::Owned(bytes)))
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.0 {
            ByteStorage::Mapped(map) => map,
            ByteStorage::Owned(bytes) => bytes,
        }
    }
}

// SAFETY: the slice lives behind the Arc and is never changed, so moving a `SharedBytes` does not move the slice.
unsafe impl gimli::StableDeref for SharedBytes {}
// SAFETY: a clone shares the same Arc, and so the same slice.
unsafe impl gimli::CloneStableDeref for SharedBytes {}
