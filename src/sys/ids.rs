//! Converts process and thread ids for system calls, and defines an address in a sampled process.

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

/// An address in a sampled process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address(pub u64);

impl Address {
    /// The addition wraps, because the operands come from memory that may hold anything.
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }
}
