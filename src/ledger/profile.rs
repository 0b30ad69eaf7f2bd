//! A run's ledger, down to its stacks.

use super::{Cost, Path, ranked};
use crate::recording::{DebuggerKind, ProcessId, Run, StackId};
use serde::Serialize;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub path: Path,
    pub cost: Cost,
    pub stack: Option<StackId>,
    pub seconds: f64,
}

/// What the debugger or its helper ran while the program bore a cost. It explains that time and adds none.
#[derive(Clone, Copy, Debug)]
pub struct Behind {
    pub cost: Cost,
    pub process: ProcessId,
    pub stack: Option<StackId>,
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

#[derive(Debug)]
pub struct Profile<'r> {
    pub run: &'r Run,
    /// The program's file name.
    pub program: String,
    pub is_debugged: bool,
    pub debugger: Option<DebuggerKind>,
    /// They sum to the run's wall time.
    pub entries: Vec<Entry>,
    pub behind: Vec<Behind>,
    pub stacks: StackCounts,
    /// Ticks at which the program was there to be measured.
    pub samples: u64,
}

impl Profile<'_> {
    pub fn seconds(&self, is_wanted: impl Fn(&Entry) -> bool) -> f64 {
        self.entries.iter().filter(|entry| is_wanted(entry)).fold(0.0, |sum, entry| sum + entry.seconds)
    }

    pub fn cost(&self, cost: Cost) -> f64 {
        self.seconds(|entry| entry.cost == cost)
    }

    /// The time that ratios and shares are taken of.
    pub fn active(&self) -> f64 {
        self.seconds(|entry| !entry.cost.is_set_aside())
    }

    pub fn share(&self, seconds: f64) -> f64 {
        if seconds > 0.0 { seconds / self.active().max(seconds) } else { 0.0 }
    }

    /// The largest first.
    pub fn rows(&self) -> Vec<((Path, Cost), f64)> {
        ranked(self.entries.iter().map(|entry| ((entry.path, entry.cost), entry.seconds)))
    }
}
