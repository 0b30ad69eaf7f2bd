//! The living processes of a run, for when it has to be ended.

use super::discovery::{Discovery, Found, stat_of};
use super::procfs::{self, Letter, ThreadFiles};
use super::roles::is_agent;
use crate::sys::Pid;

#[derive(Clone, Copy)]
pub struct Family {
    pub(super) started: u64,
}

impl Family {
    /// `root` must not have been reaped yet.
    pub fn of(root: Pid) -> Self {
        Self { started: stat_of(root).map_or(u64::MAX, |stat| stat.started) }
    }

    fn living(&self) -> impl Iterator<Item = Found> {
        let is_alive = |found: &Found| found.stat.letter != Letter::Dead || procfs::threads_of(found.pid).count() > 1;
        Discovery::new(self.started).search(|_| false).into_iter().filter(is_alive)
    }

    pub fn all(&self) -> Vec<Pid> {
        self.living().map(|found| found.pid).collect()
    }

    /// Those that a debugger holds, and their children, but for the debugger's agent.
    pub fn debugged(&self) -> Vec<Pid> {
        let mut debugged = Vec::new();
        for Found { pid, stat } in self.living().filter(|found| !is_agent(&found.stat.name)) {
            let tracer = ThreadFiles::new(pid, pid.main_thread()).status().and_then(|status| status.tracer);
            if debugged.contains(&stat.parent) || tracer.is_some_and(|tracer| !procfs::is_own_thread(tracer)) {
                debugged.push(pid);
            }
        }
        debugged
    }
}
