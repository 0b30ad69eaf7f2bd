//! A run's ledger: its wall time, divided by CUDA path, cost and stack.

use super::work_done::WorkDone;
use super::{CommandTime, Cost, CostTimeline, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::stacks::StackClassification;
use crate::analysis::thresholds::BRIEF_SHARE_OF_RUN;
use crate::analysis::thresholds::HELD_THROUGHOUT_SHARE;
use crate::cuda::CudaPath;
use crate::debugger::{self, Debugger, DebuggerFacts};
use crate::recording::{
    DebuggerKind, Micros, Process, ProcessId, ProcessRole, RecordedPythonInfo, Run, RunId, StackEndReason, StackId,
    ThreadCounterDeltas,
};
use serde::Serialize;

/// How long a debugger's process ran while the program's time went to a cost. It is not part of the run's sum.
#[derive(Clone, Copy, Debug)]
pub struct DebuggerBusyTimeByCost {
    pub cost: Cost,
    pub process: ProcessId,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct StackCounts {
    /// This includes a sleeping thread's stack each time that it is reused.
    pub taken: u64,
    /// The stacks that reach their thread's entry point.
    pub complete: u64,
    /// Attempts that gave no stack.
    pub missed: u64,
}

impl StackCounts {
    pub(super) fn count(&mut self, stack: Option<&StackClassification>) {
        self.taken += u64::from(stack.is_some());
        self.complete += u64::from(stack.is_some_and(|stack| stack.end == StackEndReason::Complete));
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
    pub id: RunId,
    pub run: &'r Run,
    /// Whether a filter picked the entries.
    pub is_filtered: bool,
    /// The program's file name.
    pub program: String,
    /// `None` unless the program is Python.
    pub python: Option<&'r RecordedPythonInfo>,
    pub is_debugged: bool,
    pub debugger: Option<DebuggerKind>,
    pub debugger_facts: DebuggerFacts,
    /// They sum to the run's wall time, unless a filter has left some out.
    pub entries: Vec<LedgerEntry>,
    pub debugger_run_times: Vec<DebuggerBusyTimeByCost>,
    /// The largest first. Their seconds are not part of the run's sum.
    pub commands: Vec<CommandTime<'r>>,
    pub timeline: CostTimeline,
    pub stack_counts: StackCounts,
    /// The number of ticks at which the program existed and its time was not set aside.
    pub samples: u64,
    /// The sum over all of the program's threads, while they were sampled.
    pub growth: ThreadCounterDeltas,
    /// For each of the run's threads, whether it is the program's and was not started by the driver.
    pub is_own_by_thread: Vec<bool>,
    /// The debugger called a function of the program, which stops the program once more each time.
    pub has_calls_by_debugger: bool,
    pub work: WorkDone<'r>,
}

impl<'r> RunLedger<'r> {
    /// `None` without a debugger, and under a tracer that dbgprof knows nothing about.
    pub fn known_debugger(&self) -> Option<&'static dyn Debugger> {
        self.debugger.and_then(debugger::by_kind)
    }

    /// The longest interval between ticks that is more than a brief exception.
    pub fn longest_interval(&self) -> Micros {
        self.run.longest_lasting_interval(&self.timeline.stretch, BRIEF_SHARE_OF_RUN)
    }

    /// The debugger's name, with its version where that is known. `None` for a run alone.
    pub fn debugger_name(&self) -> Option<&'r str> {
        let tracer = || {
            let is_tracer = |process: &&Process| matches!(process.role, ProcessRole::Debugger(_));
            self.debugger.and(self.run.processes.iter().find(is_tracer))?.executable.rsplit('/').next()
        };
        let name = self.run.debugger_version.as_deref().or(self.known_debugger().map(Debugger::name)).or_else(tracer);
        self.is_debugged.then(|| name.unwrap_or("a debugger"))
    }

    /// What the user calls the program. For Python that is the script or the module, and not the interpreter.
    pub fn title(&self) -> &str {
        let script = self.python.and_then(|python| python.script.as_deref()?.trim_end_matches('/').rsplit('/').next());
        script.or(self.python.and_then(|python| python.module.as_deref())).unwrap_or(&self.program)
    }

    /// The name that `--run` and the JSON report use for this kind of run.
    pub fn kind_name(&self) -> &'static str {
        if self.is_debugged { "debugged" } else { "native" }
    }

    pub fn seconds(&self, is_wanted: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.entries.iter().filter(|entry| is_wanted(entry)).fold(0.0, |sum, entry| sum + entry.seconds)
    }

    pub fn cost(&self, cost: Cost) -> f64 {
        self.seconds(|entry| entry.cost == cost)
    }

    /// The run's time without what is set aside. Ratios between runs use this.
    pub fn active(&self) -> f64 {
        self.seconds(|entry| !entry.cost.is_set_aside())
    }

    /// The part of the active time that was sampled. Shares of a run use this.
    pub fn sampled(&self) -> f64 {
        self.sampled_entries().fold(0.0, |sum, entry| sum + entry.seconds)
    }

    /// The value that the program was started with, for the variables that a recording keeps.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.run.processes.iter().rev().find_map(|process| process.environment.get(name)).map(String::as_str)
    }

    /// Whether dbgprof attached during a stop that lasted for the whole recording.
    pub fn was_held_throughout(&self) -> bool {
        self.run.start.attached_to.is_some()
            && self.growth.timeslices == 0
            && self.share(self.cost(Cost::Stopped) + self.cost(Cost::Command)) > HELD_THROUGHOUT_SHARE
    }

    pub fn share(&self, seconds: f64) -> f64 {
        if seconds > 0.0 { seconds / self.sampled().max(seconds) } else { 0.0 }
    }

    /// The entries that make up [`Self::sampled`].
    pub fn sampled_entries(&self) -> impl Iterator<Item = &LedgerEntry> {
        self.entries.iter().filter(|entry| !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled)
    }

    /// The sampled time of each stack, the largest first.
    pub fn by_stack(&self) -> Vec<(Option<StackId>, f64)> {
        ranked(self.sampled_entries().map(|entry| (entry.stack, entry.seconds)))
    }

    /// The seconds of each pair of path and cost, the largest first.
    pub fn rows(&self) -> Vec<((CudaPath, Cost), f64)> {
        ranked(self.entries.iter().map(|entry| ((entry.path, entry.cost), entry.seconds)))
    }
}
