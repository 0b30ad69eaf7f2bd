//! Reads a file of /proc, and keeps it open for the next read.

use nix::errno::Errno;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

static KEPT_OPEN: AtomicU64 = AtomicU64::new(0);

/// A small file in /proc that is read whole, many times.
pub struct ProcFile {
    path: PathBuf,
    kept_open: OnceLock<File>,
}

impl ProcFile {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), kept_open: OnceLock::new() }
    }

    pub fn read<T>(&self, parse: impl FnOnce(&[u8]) -> Option<T>) -> nix::Result<T> {
        let errno = |error: std::io::Error| Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO));
        let opened;
        let file = match self.kept_open.get() {
            Some(file) => file,
            None if KEPT_OPEN.load(Ordering::Relaxed) < kept_open_limit() => {
                let file = File::open(&self.path).map_err(errno)?;
                self.kept_open.get_or_init(|| {
                    KEPT_OPEN.fetch_add(1, Ordering::Relaxed);
                    file
                })
            }
            None => {
                opened = File::open(&self.path).map_err(errno)?;
                &opened
            }
        };
        let mut text = [0; 4096];
        let length = file.read_at(&mut text, 0).map_err(errno)?;
        if length == text.len() {
            // `status` lists the user's groups, of which there can be thousands.
            return parse(&std::fs::read(&self.path).map_err(errno)?).ok_or(Errno::ENODATA);
        }
        parse(&text[..length]).ok_or(Errno::ENODATA)
    }
}

impl Drop for ProcFile {
    fn drop(&mut self) {
        if self.kept_open.get().is_some() {
            KEPT_OPEN.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Half of the limit on open files is left free, so that modules and directories can always be opened.
fn kept_open_limit() -> u64 {
    use nix::sys::resource::{Resource, getrlimit};
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft / 2))
}
