//! Decides which processes belong to a run.

use super::own_helpers::is_own_helper;
use super::roles::is_cuda_debug_agent;
use crate::linux::Pid;
use crate::linux::procfs::{self, ProcStat, is_alive, stat_of, tracer_of};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// Every process that has been found in a launched tree. Linux's limit on process ids bounds the set.
static LAUNCHED_SO_FAR: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessOrigin {
    StartedByDbgprof,
    Outside,
    /// The process is gone. It was an outsider, or a descendant that did not live long enough to be found.
    Unknown,
}

pub fn origin_of(pid: Pid) -> ProcessOrigin {
    const DEPTH_LIMIT: usize = 1000;
    let parent_of = |pid: &Pid| Some(stat_of(*pid)?.parent);
    let ancestors: Vec<_> = std::iter::successors(parent_of(&pid), parent_of).take(DEPTH_LIMIT).collect();
    match ancestors.last() {
        _ if ancestors.contains(&Pid::own()) => ProcessOrigin::StartedByDbgprof,
        // Only the first process has the parent zero. Any other chain broke off at a process that is gone.
        Some(Pid(0)) => ProcessOrigin::Outside,
        _ if LAUNCHED_SO_FAR.lock().contains(&pid) => ProcessOrigin::StartedByDbgprof,
        _ => ProcessOrigin::Unknown,
    }
}

#[derive(Clone, Debug)]
pub enum RunProcessMembership {
    /// The tree holds dbgprof's children that started at this kernel clock tick or later, and their descendants. Older
    /// children are orphans of an earlier run.
    Launched { started: u64 },
    /// The tree holds these processes, which dbgprof did not start, and their descendants. Each pid comes with the
    /// kernel clock tick at which the process started.
    Attached(Vec<(Pid, u64)>),
}

pub struct DiscoveredProcess {
    pub pid: Pid,
    pub stat: ProcStat,
}

impl RunProcessMembership {
    /// `root` must not have been reaped yet.
    pub fn of(root: Pid) -> Self {
        LAUNCHED_SO_FAR.lock().insert(root);
        Self::Launched { started: stat_of(root).map_or(u64::MAX, |stat| stat.started) }
    }

    /// Whether the process belongs to the run, whatever its parent does.
    fn is_root(&self, pid: Pid, stat: &ProcStat) -> bool {
        match self {
            Self::Launched { started } => stat.parent == Pid::own() && stat.started >= *started,
            Self::Attached(roots) => roots.contains(&(pid, stat.started)),
        }
    }

    /// Splits `candidates` into the tree's members, parents before their children, and all other processes.
    /// `is_known` tells the processes that are already known to be members.
    pub(super) fn split_members(
        &self,
        candidates: impl Iterator<Item = Pid>,
        is_known: impl Fn(Pid) -> bool,
    ) -> (Vec<DiscoveredProcess>, Vec<DiscoveredProcess>) {
        let mut others: Vec<_> =
            candidates.filter_map(|pid| Some(DiscoveredProcess { pid, stat: stat_of(pid)? })).collect();
        let helpers: Vec<_> = others.extract_if(.., |found| is_own_helper(found.pid, &found.stat)).collect();
        let mut members: Vec<DiscoveredProcess> = Vec::new();
        // One root may be a descendant of another. It is the younger one then, so sorting by age puts it later.
        others.sort_by_key(|found| (found.stat.started, found.pid));
        while let Some(index) = others.iter().position(|DiscoveredProcess { pid, stat }| {
            let has_parent = is_known(stat.parent) || members.iter().any(|parent| parent.pid == stat.parent);
            has_parent || self.is_root(*pid, stat)
        }) {
            members.push(others.remove(index));
        }
        if matches!(self, Self::Launched { .. }) {
            LAUNCHED_SO_FAR.lock().extend(members.iter().map(|member| member.pid));
        }
        others.extend(helpers);
        (members, others)
    }

    fn living_members(&self) -> impl Iterator<Item = DiscoveredProcess> {
        let own = Pid::own();
        let listed: FxHashSet<Pid> = procfs::all_processes().collect();
        let (members, _) = self.split_members(listed.into_iter().filter(|&pid| pid != own), |_| false);
        members.into_iter().filter(|found| is_alive(found.pid, &found.stat))
    }

    pub fn all(&self) -> Vec<Pid> {
        self.living_members().map(|found| found.pid).collect()
    }

    /// Returns the processes that a debugger traces and their descendants, except NVIDIA's debug agent.
    pub fn debugged(&self) -> Vec<Pid> {
        let mut debugged = Vec::new();
        for DiscoveredProcess { pid, stat } in
            self.living_members().filter(|found| !is_cuda_debug_agent(&found.stat.name))
        {
            if debugged.contains(&stat.parent) || tracer_of(pid).is_some() {
                debugged.push(pid);
            }
        }
        debugged
    }
}
