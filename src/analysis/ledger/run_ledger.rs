//! A run's ledger, down to its stacks.

use super::{Cost, Timeline};
use crate::analysis::ranked;
use crate::analysis::stacks::StackClass;
use crate::analysis::stop_reasons::{DebuggerStop, StopReason};
use crate::cuda::CudaPath;
use crate::debugger::{self, DebuggerAnswers};
use crate::recording::{CounterDeltas, DebuggerKind, PageFaultKind, ProcessId, Run, StackId};
use serde::Serialize;

#[derive(Clone, Copy, Debug)]
pub struct LedgerEntry {
    pub path: CudaPath,
    pub cost: Cost,
    pub stack: Option<StackId>,
    pub detail: Option<EntryDetail>,
    pub seconds: f64,
    /// About how many times the thread was stopped or went to sleep here.
    pub switches: f64,
}

/// What else was seen of an entry's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EntryDetail {
    Stop(DebuggerStop),
    Fault(PageFaultKind),
    /// Waits for a CPU that were too long to be the wake-ups of threads that hand work to each other.
    Contention,
}

impl LedgerEntry {
    pub fn reason(&self) -> Option<StopReason> {
        if let Some(EntryDetail::Stop(stop)) = self.detail { Some(stop.reason) } else { None }
    }

    /// Where the time was caused. For a bystander in a stop, that is another thread's stack.
    pub fn cause(&self) -> Option<StackId> {
        if let Some(EntryDetail::Stop(stop)) = self.detail { stop.stack.or(self.stack) } else { self.stack }
    }
}

/// What the debugger or its helper ran while the program bore a cost. It explains that time and adds none.
#[derive(Clone, Copy, Debug)]
pub struct DebuggerRunTime {
    pub cost: Cost,
    pub process: ProcessId,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct StackCounts {
    /// Reused ones included.
    pub taken: u64,
    pub complete: u64,
    /// Tries that gave none.
    pub missed: u64,
}

impl StackCounts {
    pub(super) fn count(&mut self, stack: Option<&StackClass>) {
        self.taken += u64::from(stack.is_some());
        self.complete += u64::from(stack.is_some_and(|stack| stack.is_complete));
        self.missed += u64::from(stack.is_none());
    }
}

impl std::ops::AddAssign for StackCounts {
    fn add_assign(&mut self, Self { taken, complete, missed }: Self) {
        *self = Self { taken: self.taken + taken, complete: self.complete + complete, missed: self.missed + missed };
    }
}

impl std::ops::SubAssign for StackCounts {
    fn sub_assign(&mut self, Self { taken, complete, missed }: Self) {
        *self = Self { taken: self.taken - taken, complete: self.complete - complete, missed: self.missed - missed };
    }
}

#[derive(Debug)]
pub struct RunLedger<'r> {
    pub run: &'r Run,
    /// The program's file name.
    pub program: String,
    pub is_debugged: bool,
    pub debugger: Option<DebuggerKind>,
    /// They sum to the run's wall time, unless a filter has left some out.
    pub entries: Vec<LedgerEntry>,
    pub debugger_run_times: Vec<DebuggerRunTime>,
    pub timeline: Timeline,
    pub stacks: StackCounts,
    /// Ticks at which the program was there to be measured.
    pub samples: u64,
    /// Of all the program's threads, while they were watched.
    pub growth: CounterDeltas,
    /// Stops of different kinds took turns, so no entry's switches can be trusted.
    pub has_interleaved_stops: bool,
}

impl<'r> RunLedger<'r> {
    pub fn debugger_answers(&self) -> DebuggerAnswers<'r> {
        DebuggerAnswers::new(self.run, self.debugger.and_then(debugger::by_kind))
    }

    pub fn seconds(&self, is_wanted: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.entries.iter().filter(|entry| is_wanted(entry)).fold(0.0, |sum, entry| sum + entry.seconds)
    }

    pub fn cost(&self, cost: Cost) -> f64 {
        self.seconds(|entry| entry.cost == cost)
    }

    /// The time that ratios are taken of.
    pub fn active(&self) -> f64 {
        self.seconds(|entry| !entry.cost.is_set_aside())
    }

    /// The time that shares are taken of.
    pub fn watched(&self) -> f64 {
        self.watched_entries().fold(0.0, |sum, entry| sum + entry.seconds)
    }

    /// The value that the program was started with, for the variables that a recording keeps.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.run.processes.iter().rev().find_map(|process| process.environment.get(name)).map(String::as_str)
    }

    /// dbgprof attached during a stop that outlasted it.
    pub fn was_held_throughout(&self) -> bool {
        self.run.start.attached_to.is_some()
            && self.growth.timeslices == 0
            && self.share(self.cost(Cost::Stopped)) > 0.99
    }

    pub fn share(&self, seconds: f64) -> f64 {
        if seconds > 0.0 { seconds / self.watched().max(seconds) } else { 0.0 }
    }

    /// The share of the program's time that sampling took.
    pub fn overhead(&self) -> f64 {
        self.share(self.cost(Cost::Observer))
    }

    /// The entries in which the program was there and watched.
    pub fn watched_entries(&self) -> impl Iterator<Item = &LedgerEntry> {
        self.entries.iter().filter(|entry| !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled)
    }

    /// The watched time of each stack, the largest first.
    pub fn by_stack(&self) -> Vec<(Option<StackId>, f64)> {
        ranked(self.watched_entries().map(|entry| (entry.stack, entry.seconds)))
    }

    /// The largest first.
    pub fn rows(&self) -> Vec<((CudaPath, Cost), f64)> {
        ranked(self.entries.iter().map(|entry| ((entry.path, entry.cost), entry.seconds)))
    }
}
