//! Holds open the files under `/proc/PID/task/TID` that are read at every tick.

use super::file::ProcFile;
use super::stat::{ProcStat, SchedStat};
use super::status::ProcStatus;
use super::syscall::ProcSyscall;
use crate::linux::{Pid, Tid};

pub struct ThreadProcFiles {
    stat: ProcFile,
    schedstat: ProcFile,
    status: ProcFile,
    syscall: ProcFile,
}

impl ThreadProcFiles {
    pub fn new(pid: Pid, tid: Tid) -> Self {
        let file = |name| ProcFile::new(format!("/proc/{pid}/task/{tid}/{name}"));
        Self { stat: file("stat"), schedstat: file("schedstat"), status: file("status"), syscall: file("syscall") }
    }

    pub fn stat(&self) -> Option<ProcStat> {
        self.stat.read(ProcStat::parse).ok()
    }

    /// Returns `None` if the thread has ended, and on a kernel that keeps no scheduler statistics.
    pub fn schedstat(&self) -> Option<SchedStat> {
        self.schedstat.read(SchedStat::parse).ok()
    }

    pub fn status(&self) -> Option<ProcStatus> {
        self.status.read(ProcStatus::parse).ok()
    }

    /// Fails with `ENODATA` if the thread is running.
    pub fn proc_syscall(&self) -> nix::Result<ProcSyscall> {
        self.syscall.read(ProcSyscall::parse)
    }
}
