//! The size of a page of memory, which on Arm depends on the kernel.

use nix::unistd::{SysconfVar, sysconf};

/// A signal handler may call this.
pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux has pages") as usize
}
