//! Reads and writes another process's memory without stopping that process.

use super::{Address, Tid};
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The kernel's `IOV_MAX`.
pub const RANGE_LIMIT: usize = 1024;

/// Reads up to the first unmapped page, and returns the number of bytes read.
pub fn read(thread: Tid, from: Address, into: &mut [u8]) -> nix::Result<usize> {
    let remote = RemoteIoVec { base: from.0 as usize, len: into.len() };
    process_vm_readv(thread.into(), &mut [IoSliceMut::new(into)], &[remote])
}

/// Does the same as [`read`] for up to [`RANGE_LIMIT`] ranges, whose bytes follow each other in the buffer.
pub fn read_ranges(thread: Tid, ranges: &[Range<Address>], into: &mut [u8]) -> nix::Result<usize> {
    let remote = |range: &Range<Address>| RemoteIoVec {
        base: range.start.0 as usize,
        len: range.end.0.wrapping_sub(range.start.0) as usize,
    };
    process_vm_readv(thread.into(), &mut [IoSliceMut::new(into)], &ranges.iter().map(remote).collect::<Vec<_>>())
}

pub fn read_array<const N: usize>(thread: Tid, from: Address) -> nix::Result<[u8; N]> {
    let mut bytes = [0; N];
    (read(thread, from, &mut bytes)? == N).then_some(bytes).ok_or(Errno::EFAULT)
}

pub fn write(thread: Tid, to: Address, bytes: &[u8]) -> nix::Result<()> {
    let remote = RemoteIoVec { base: to.0 as usize, len: bytes.len() };
    let written = process_vm_writev(thread.into(), &[IoSlice::new(bytes)], &[remote])?;
    (written == bytes.len()).then_some(()).ok_or(Errno::EFAULT)
}

/// A process's memory, of which even the code can be written to. It stays usable until the process calls `execve` or ends.
pub struct ProcessMemory(File);

impl ProcessMemory {
    pub fn open(thread: Tid) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("/proc/{thread}/mem")).map(Self)
    }

    /// The process has neither ended nor called `execve`. Reading then fails at an unmapped address, and later gives nothing.
    pub fn is_alive(&self) -> bool {
        !matches!(self.0.read_at(&mut [0], 0), Ok(0))
    }

    /// Reads up to the first unmapped page.
    pub fn read(&self, from: Address, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let length = self.0.read_at(&mut bytes, from.0)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    pub fn words<const N: usize>(&self, from: Address) -> io::Result<[u64; N]> {
        let mut words = [[0; size_of::<u64>()]; N];
        self.0.read_exact_at(words.as_flattened_mut(), from.0)?;
        Ok(words.map(u64::from_ne_bytes))
    }

    pub fn word(&self, from: Address) -> io::Result<u64> {
        self.words(from).map(|[word]| word)
    }

    /// Reads a path or another short string, without its zero byte.
    pub fn string(&self, from: Address, limit: usize) -> io::Result<Vec<u8>> {
        let bytes = self.read(from, limit)?;
        Ok(bytes.into_iter().take_while(|&byte| byte != 0).collect())
    }

    pub fn write(&self, to: Address, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, to.0)
    }

    pub fn set_word(&self, at: Address, value: u64) -> io::Result<()> {
        self.write(at, &value.to_ne_bytes())
    }
}
