//! The children that work for dbgprof itself. They belong to no run, so they are neither sampled nor ended with the program.

use crate::linux::Pid;
use crate::linux::procfs::{ProcStat, stat_of};
use parking_lot::Mutex;
use std::io;
use std::process::{Child, Command};

/// Each id comes with the kernel clock tick at which the helper started, since a later process may get the same id.
static HELPERS: Mutex<Vec<(Pid, u64)>> = Mutex::new(Vec::new());

/// The helper starts with the signals blocked that dbgprof blocks. It is reaped with dbgprof's other children.
pub fn spawn_own_helper(command: &mut Command) -> io::Result<Child> {
    // The lock is held from before the fork, so that a search at this moment cannot take the helper for the program.
    let mut helpers = HELPERS.lock();
    let child = command.spawn()?;
    let pid = Pid(child.id() as i32);
    if let Some(stat) = stat_of(pid) {
        helpers.push((pid, stat.started));
    }
    Ok(child)
}

pub(super) fn is_own_helper(pid: Pid, stat: &ProcStat) -> bool {
    HELPERS.lock().contains(&(pid, stat.started))
}
