//! Memory that dbgprof shares with processes which it does not trace. Each side can tell whether the other is gone.

use memmap2::MmapRaw;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The memory begins with a robust mutex, which the calling thread holds until the value is dropped. If that thread dies
/// first, the kernel takes its id out of the mutex's first word.
pub struct SharedMemory {
    map: MmapRaw,
    file: File,
    same_thread_only: std::marker::PhantomData<*const ()>,
}

impl SharedMemory {
    /// Maps an empty file that another process has made, and gives it this size.
    pub fn open(path: &Path, size: usize) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        file.set_len(size.max(size_of::<libc::pthread_mutex_t>()) as u64)?;
        let map = MmapRaw::map_raw(&file)?;
        let mutex = map.as_mut_ptr().cast::<libc::pthread_mutex_t>();
        // SAFETY: the mapping is aligned and large enough for a mutex, and stays until `drop` has unlocked that. All zeroes
        // are valid attributes to initialize.
        let result = unsafe {
            let mut attributes: libc::pthread_mutexattr_t = std::mem::zeroed();
            libc::pthread_mutexattr_init(&raw mut attributes);
            libc::pthread_mutexattr_setpshared(&raw mut attributes, libc::PTHREAD_PROCESS_SHARED);
            libc::pthread_mutexattr_setrobust(&raw mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            match libc::pthread_mutex_init(mutex, &raw const attributes) {
                0 => libc::pthread_mutex_lock(mutex),
                error => error,
            }
        };
        match result {
            0 => Ok(Self { map, file, same_thread_only: std::marker::PhantomData }),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: `pointer` has checked the place, and the memory is only ever accessed atomically from here.
        unsafe { AtomicU64::from_ptr(self.pointer(offset)) }
    }

    pub fn half_word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(self.pointer(offset)) }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset as u64)
    }

    /// Wakes the threads that wait on the futex at this offset.
    pub fn wake(&self, offset: usize) {
        // SAFETY: the kernel only uses the address as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.pointer::<u32>(offset), libc::FUTEX_WAKE, i32::MAX) };
    }

    /// The other process must have taken a lock on the file with `flock`. That lasts as long as any mapping of it does.
    pub fn is_mapped_elsewhere(&self) -> bool {
        self.file.try_lock().is_err()
    }

    fn pointer<T>(&self, offset: usize) -> *mut T {
        assert!(offset.is_multiple_of(align_of::<T>()) && offset + size_of::<T>() <= self.map.len());
        self.map.as_mut_ptr().wrapping_add(offset).cast()
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: `open` has locked this mutex on this thread.
        unsafe { libc::pthread_mutex_unlock(self.map.as_mut_ptr().cast()) };
    }
}
