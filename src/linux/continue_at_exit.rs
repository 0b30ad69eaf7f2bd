//! Has the kernel send SIGCONT to a process once dbgprof and its children have died.

use super::Pid;
use nix::errno::Errno;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

/// The `fcntl` command that chooses the signal of `O_ASYNC`.
const F_SETSIG: i32 = 10;

/// Both ends of a pipe, which children inherit. When the last holder of one end exits, the other end sends the signal.
/// Dropping the value turns that off.
pub struct ContinueAtExit([OwnedFd; 2]);

impl ContinueAtExit {
    pub fn of(process: Pid) -> io::Result<Self> {
        let pipe = Self(nix::unistd::pipe()?.into());
        for end in pipe.0.each_ref().map(AsRawFd::as_raw_fd) {
            set(end, libc::F_SETOWN, process.0)?;
            set(end, F_SETSIG, libc::SIGCONT)?;
            set(end, libc::F_SETFL, libc::O_ASYNC)?;
        }
        Ok(pipe)
    }
}

impl Drop for ContinueAtExit {
    fn drop(&mut self) {
        self.0.iter().for_each(|end| _ = set(end.as_raw_fd(), libc::F_SETFL, 0));
    }
}

fn set(descriptor: RawFd, command: i32, value: i32) -> nix::Result<()> {
    // SAFETY: each of the commands that this file uses takes an integer, and touches no memory.
    Errno::result(unsafe { libc::fcntl(descriptor, command, value) }).map(drop)
}
