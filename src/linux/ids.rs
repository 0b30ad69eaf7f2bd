//! Converts process and thread ids for system calls.

use crate::recording::{Pid, Tid};

impl Pid {
    pub fn own() -> Self {
        Self(nix::unistd::getpid().as_raw())
    }
}

impl From<Pid> for nix::unistd::Pid {
    fn from(pid: Pid) -> Self {
        Self::from_raw(pid.0)
    }
}

impl From<Tid> for nix::unistd::Pid {
    fn from(tid: Tid) -> Self {
        Self::from_raw(tid.0)
    }
}
