//! Files that dbgprof hands to other processes. They are in memory, so they need no room in TMPDIR and are never left behind.

use crate::linux::Pid;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};

/// An open descriptor that children inherit until it is dropped.
pub struct InheritedDescriptor(pub RawFd);

impl InheritedDescriptor {
    pub fn copy_of(file: impl AsFd) -> io::Result<Self> {
        // The copy stays above the descriptor numbers that shell scripts use, because `cuda-gdb` is a shell script.
        const LOWEST: RawFd = 40;
        Ok(Self(fcntl(file, FcntlArg::F_DUPFD(LOWEST))?))
    }
}

impl Drop for InheritedDescriptor {
    fn drop(&mut self) {
        let _ = nix::unistd::close(self.0);
    }
}

pub fn file_in_memory() -> io::Result<File> {
    Ok(memfd_create("dbgprof", MFdFlags::MFD_CLOEXEC)?.into())
}

/// A file that dbgprof's descendants can open by a path which needs no quoting.
pub struct SharedFile {
    pub file: File,
    /// Other processes may not look into `/proc/PID` of a dbgprof that has file capabilities. They then inherit the file.
    pub inherited: Option<InheritedDescriptor>,
}

impl SharedFile {
    pub fn with_contents(contents: impl AsRef<[u8]>) -> io::Result<Self> {
        let mut file = file_in_memory()?;
        file.write_all(contents.as_ref())?;
        Self::of(file)
    }

    pub fn of(file: File) -> io::Result<Self> {
        let is_visible = nix::sys::prctl::get_dumpable().unwrap_or(true);
        Ok(Self { inherited: (!is_visible).then(|| InheritedDescriptor::copy_of(&file)).transpose()?, file })
    }

    pub fn path(&self) -> String {
        match &self.inherited {
            Some(InheritedDescriptor(number)) => format!("/proc/self/fd/{number}"),
            None => format!("/proc/{}/fd/{}", Pid::own(), self.file.as_raw_fd()),
        }
    }
}
