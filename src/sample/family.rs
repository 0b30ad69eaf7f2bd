//! Which processes belong to a run.

use super::discovery::{Discovery, Found, stat_of};
use super::procfs::{self, Letter, Stat, ThreadFiles};
use super::roles::is_agent;
use crate::sys::Pid;

#[derive(Clone, Debug)]
pub enum ProcessTree {
    /// dbgprof's children from this clock tick on, and their descendants. Older orphans are those of an earlier run.
    Launched { started: u64 },
    /// Processes that were there before dbgprof, each with the clock tick of its start, and their descendants.
    Joined(Vec<(Pid, u64)>),
}

impl ProcessTree {
    /// `root` must not have been reaped yet.
    pub fn of(root: Pid) -> Self {
        Self::Launched { started: stat_of(root).map_or(u64::MAX, |stat| stat.started) }
    }

    /// Whether the process belongs to the run, whatever its parent does.
    pub(super) fn has_root(&self, pid: Pid, stat: &Stat) -> bool {
        match self {
            Self::Launched { started } => stat.parent == Pid::own() && stat.started >= *started,
            Self::Joined(roots) => roots.contains(&(pid, stat.started)),
        }
    }

    fn living(&self) -> impl Iterator<Item = Found> {
        Discovery::new(self.clone()).search(|_| false).into_iter().filter(|found| is_alive(found.pid, &found.stat))
    }

    pub fn all(&self) -> Vec<Pid> {
        self.living().map(|found| found.pid).collect()
    }

    /// Those that a debugger holds, and their children, but for the debugger's agent.
    pub fn debugged(&self) -> Vec<Pid> {
        let mut debugged = Vec::new();
        for Found { pid, stat } in self.living().filter(|found| !is_agent(&found.stat.name)) {
            if debugged.contains(&stat.parent) || tracer_of(pid).is_some() {
                debugged.push(pid);
            }
        }
        debugged
    }
}

/// A process lives on after its main thread has exited.
pub(super) fn is_alive(pid: Pid, stat: &Stat) -> bool {
    stat.letter != Letter::Dead || procfs::threads_of(pid).count() > 1
}

/// Other than dbgprof.
pub(super) fn tracer_of(pid: Pid) -> Option<Pid> {
    let tracer = ThreadFiles::new(pid, procfs::threads_of(pid).last()?).status()?.tracer?;
    Some(procfs::standing(tracer)?.pid).filter(|&tracer| tracer != Pid::own())
}

/// Whether job control has stopped the process.
pub fn is_suspended(pid: Pid) -> bool {
    stat_of(pid).is_some_and(|stat| stat.letter == Letter::Stopped)
}
