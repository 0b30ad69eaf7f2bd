//! The files of /proc that the sampler reads. They are read thousands of times a second, so they are kept open and
//! parsed for the few fields that are needed.

mod maps;
mod standing;
mod stat;
mod status;
mod syscall;

pub use maps::{Mapping, mappings};
pub use standing::{Standing, age_of, standing};
pub use stat::{Layout, Letter, Schedule, Stat};
pub use status::Status;
pub use syscall::Halt;

use crate::sys::{Pid, Tid};
use nix::errno::Errno;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

static KEPT_OPEN: AtomicU64 = AtomicU64::new(0);

/// A small file that is read whole, again and again.
pub struct ProcFile {
    path: PathBuf,
    kept: OnceLock<File>,
}

impl ProcFile {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), kept: OnceLock::new() }
    }

    pub fn read<T>(&self, parse: impl FnOnce(&[u8]) -> Option<T>) -> nix::Result<T> {
        let errno = |error: std::io::Error| Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO));
        let opened;
        let file = match self.kept.get() {
            Some(file) => file,
            None if KEPT_OPEN.load(Ordering::Relaxed) < descriptor_allowance() => {
                let file = File::open(&self.path).map_err(errno)?;
                self.kept.get_or_init(|| {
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
        if self.kept.get().is_some() {
            KEPT_OPEN.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Half of the limit, so that modules and directories can always be opened.
fn descriptor_allowance() -> u64 {
    use nix::sys::resource::{Resource, getrlimit};
    static ALLOWANCE: OnceLock<u64> = OnceLock::new();
    *ALLOWANCE.get_or_init(|| getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft / 2))
}

pub struct ThreadFiles {
    stat: ProcFile,
    schedstat: ProcFile,
    status: ProcFile,
    syscall: ProcFile,
}

impl ThreadFiles {
    pub fn new(pid: Pid, tid: Tid) -> Self {
        let file = |name| ProcFile::new(format!("/proc/{pid}/task/{tid}/{name}"));
        Self { stat: file("stat"), schedstat: file("schedstat"), status: file("status"), syscall: file("syscall") }
    }

    pub fn stat(&self) -> Option<Stat> {
        self.stat.read(Stat::parse).ok()
    }

    /// `None` also on a kernel that keeps no scheduler statistics.
    pub fn schedule(&self) -> Option<Schedule> {
        self.schedstat.read(Schedule::parse).ok()
    }

    pub fn status(&self) -> Option<Status> {
        self.status.read(Status::parse).ok()
    }

    /// Fails with `ENODATA` if the thread is running.
    pub fn halt(&self) -> nix::Result<Halt> {
        self.syscall.read(Halt::parse)
    }
}

/// The entries of a directory whose names are numbers.
fn numbers_in(directory: &str) -> impl Iterator<Item = i32> + use<> {
    std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

pub fn all_processes() -> impl Iterator<Item = Pid> {
    numbers_in("/proc").map(Pid)
}

pub fn threads_of(pid: Pid) -> impl Iterator<Item = Tid> {
    numbers_in(&format!("/proc/{pid}/task")).map(Tid)
}

pub fn is_own_thread(tid: Tid) -> bool {
    std::path::Path::new(&format!("/proc/self/task/{tid}")).exists()
}

/// Through the thread, since a process whose main thread has exited shows neither.
pub fn executable(pid: Pid, tid: Tid) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/task/{tid}/exe")).ok()
}

pub fn arguments(pid: Pid, tid: Tid) -> Vec<Vec<u8>> {
    let all = std::fs::read(format!("/proc/{pid}/task/{tid}/cmdline")).unwrap_or_default();
    all.split(|&byte| byte == 0).map(Vec::from).collect()
}

#[cfg(fuzzing)]
pub fn parse_all(text: &[u8]) {
    let _ = (Stat::parse(text), Schedule::parse(text), Status::parse(text), Halt::parse(text));
    standing::parse(text);
    text.split(|&byte| byte == b'\n').filter_map(maps::parse).count();
}
