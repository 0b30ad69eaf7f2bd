//! Finds the new processes of the tree. /proc's `children` files are optional and miss some, so /proc is listed.

use super::family::ProcessTree;
use super::procfs::{self, ProcFile, Stat, ThreadFiles};
use crate::debugger;
use crate::sys::{Pid, Tid};
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// Searching takes at most this fraction of the time.
const SEARCHING_SHARE: u32 = 10;
/// Some containers fake the count that says when to search.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct Discovery {
    load_average: ProcFile,
    newest_task: Option<u64>,
    strangers: FxHashSet<Pid>,
    family: ProcessTree,
    not_before: Instant,
    not_after: Instant,
}

pub struct Found {
    pub pid: Pid,
    pub stat: Stat,
}

pub fn stat_of(pid: Pid) -> Option<Stat> {
    ThreadFiles::new(pid, pid.main_thread()).stat()
}

impl Discovery {
    pub fn new(family: ProcessTree) -> Self {
        let (load_average, now) = (ProcFile::new("/proc/loadavg"), Instant::now());
        Self {
            load_average,
            newest_task: None,
            // A shell that dbgprof has joined is its parent.
            strangers: [Pid::own()].into_iter().collect(),
            family,
            not_before: now,
            not_after: now,
        }
    }

    /// Whether a process or a thread may have started since the last search.
    pub fn is_due(&mut self, now: Instant) -> bool {
        if now < self.not_before {
            return false;
        }
        let newest =
            self.load_average.read(|text| std::str::from_utf8(text).ok()?.split_whitespace().nth(4)?.parse().ok()).ok();
        std::mem::replace(&mut self.newest_task, newest) != newest || now >= self.not_after
    }

    /// Parents come before their children.
    pub fn search(&mut self, is_known: impl Fn(Pid) -> bool) -> Vec<Found> {
        let listed: FxHashSet<Pid> = procfs::all_processes().collect();
        self.strangers.retain(|pid| listed.contains(pid));
        let unknown = listed.into_iter().filter(|pid| !self.strangers.contains(pid) && !is_known(*pid));
        let mut waiting: Vec<_> = unknown.filter_map(|pid| Some(Found { pid, stat: stat_of(pid)? })).collect();
        let mut found: Vec<Found> = Vec::new();
        // A root may be another's descendant, and is younger then.
        waiting.sort_by_key(|found| (found.stat.started, found.pid));
        while let Some(index) = waiting.iter().position(|Found { pid, stat }| {
            let has_parent = is_known(stat.parent) || found.iter().any(|parent| parent.pid == stat.parent);
            has_parent || self.family.has_root(*pid, stat)
        }) {
            found.push(waiting.remove(index));
        }
        self.strangers.extend(waiting.iter().map(|stranger| stranger.pid));
        found
    }

    /// A debugger that attaches to a process which dbgprof has joined is found by the next search.
    pub fn welcome(&mut self, tracer: Tid) {
        let ProcessTree::Joined(roots) = &mut self.family else { return };
        let Some(pid) = procfs::standing(tracer).map(|standing| standing.pid) else { return };
        let is_debugger = procfs::executable(pid, tracer).is_some_and(|path| debugger::by_executable(&path).is_some());
        if let Some(stat) = stat_of(pid).filter(|stat| is_debugger && !roots.contains(&(pid, stat.started))) {
            roots.push((pid, stat.started));
            self.strangers.remove(&pid);
            self.newest_task = None;
        }
    }

    /// Takes a process off the list of those to report, until it is reaped.
    pub fn ignore(&mut self, pid: Pid) {
        self.strangers.insert(pid);
    }

    pub fn note_search(&mut self, began: Instant, cost: Duration) {
        self.not_before = began + cost * SEARCHING_SHARE;
        self.not_after = began + LONGEST_WAIT;
    }
}
