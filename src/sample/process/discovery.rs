//! Finds the new processes of the tree. /proc's `children` files are optional and miss some, so /proc is listed.

use super::tree::{DiscoveredProcess, RunProcessMembership};
use crate::debugger;
use crate::linux::front::Front;
use crate::linux::procfs::{self, ProcFile, stat_of};
use crate::linux::{Pid, Tid};
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// Searches take at most one part in this many of the wall time.
const SEARCH_TIME_DIVISOR: u32 = 10;
/// A search is made at least this often, since some containers fake the newest task id in /proc/loadavg.
const LONGEST_SEARCH_INTERVAL: Duration = Duration::from_millis(100);

pub struct ProcessDiscovery {
    load_average: ProcFile,
    newest_task_id: Option<u64>,
    ignored_pids: FxHashSet<Pid>,
    tree: RunProcessMembership,
    earliest_next_search: Instant,
    latest_next_search: Instant,
}

impl ProcessDiscovery {
    pub fn new(tree: RunProcessMembership) -> Self {
        let (load_average, now) = (ProcFile::new("/proc/loadavg"), Instant::now());
        Self {
            load_average,
            newest_task_id: None,
            // dbgprof never samples itself, although it is a child of the shell that it may have attached to.
            ignored_pids: [Pid::own()].into_iter().chain(Front::get().map(|front| front.pid)).collect(),
            tree,
            earliest_next_search: now,
            latest_next_search: now,
        }
    }

    /// Whether a process or a thread may have started since the last search.
    pub fn is_due(&mut self, now: Instant) -> bool {
        if now < self.earliest_next_search {
            return false;
        }
        let newest =
            self.load_average.read(|text| std::str::from_utf8(text).ok()?.split_whitespace().nth(4)?.parse().ok()).ok();
        std::mem::replace(&mut self.newest_task_id, newest) != newest || now >= self.latest_next_search
    }

    /// Returns the new processes of the tree, parents before their children.
    pub fn search(&mut self, is_known: impl Fn(Pid) -> bool) -> Vec<DiscoveredProcess> {
        let listed: FxHashSet<Pid> = procfs::all_processes().collect();
        self.ignored_pids.retain(|pid| listed.contains(pid));
        let unknown = listed.into_iter().filter(|pid| !self.ignored_pids.contains(pid) && !is_known(*pid));
        let (members, others) = self.tree.split_members(unknown, &is_known);
        self.ignored_pids.extend(others.iter().map(|other| other.pid));
        members
    }

    /// Has the next search find a debugger that has attached to a process to which dbgprof is attached.
    pub fn add_attaching_debugger(&mut self, tracer: Tid) {
        let RunProcessMembership::Attached(roots) = &mut self.tree else { return };
        let Some(pid) = procfs::identity(tracer).map(|identity| identity.pid) else { return };
        let is_debugger = procfs::executable(pid, tracer).is_some_and(|path| debugger::by_executable(&path).is_some());
        if let Some(stat) = stat_of(pid).filter(|stat| is_debugger && !roots.contains(&(pid, stat.started))) {
            roots.push((pid, stat.started));
            self.ignored_pids.remove(&pid);
            self.newest_task_id = None;
        }
    }

    /// Leaves a process that has ended out of later searches. It stays listed in /proc until it is reaped.
    pub fn ignore(&mut self, pid: Pid) {
        self.ignored_pids.insert(pid);
    }

    pub fn note_search(&mut self, began: Instant, cost: Duration) {
        self.earliest_next_search = began + cost * SEARCH_TIME_DIVISOR;
        self.latest_next_search = began + LONGEST_SEARCH_INTERVAL;
    }
}
