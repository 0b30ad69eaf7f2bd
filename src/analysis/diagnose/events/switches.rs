//! Counts events by the context switches that each one causes.

use super::FindingEventCounter;
use crate::analysis::diagnose::ObservedCountUnit;
use crate::analysis::ledger::{Cost, LedgerEntryDetail};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::{COUNT_TOLERANCE, NEARLY_ALL, TIME_SLICE};
use crate::recording::{DebuggerQuery, ThreadState};
use rustc_hash::{FxHashMap, FxHashSet};

impl FindingEventCounter<'_, '_, '_> {
    /// For stops. `per_event` is how often the thread that causes one event is switched for it.
    pub(super) fn by_switches(&self, per_event: f64) -> Option<f64> {
        let (ledger, switches) = (self.unclaimed.ledger, self.counted(ObservedCountUnit::Stops)?);
        let sleeps = ledger.entries.iter().filter(|entry| entry.cost == Cost::Blocked).map(|entry| entry.switches);
        let has_few_others = sleeps.sum::<f64>() + self.preemptions() < COUNT_TOLERANCE * switches;
        (has_few_others && !self.has_context() && !self.stops_bystanders()).then_some(switches / per_event)
    }

    /// A launch waits for the backend once, unless it also waits for its kernel or is stopped.
    pub(super) fn launches(&self) -> Option<f64> {
        let (ledger, waits) = (self.unclaimed.ledger, self.counted(ObservedCountUnit::Waits)?);
        let stops = ledger.entries.iter().filter(|entry| entry.reason() == Some(StopReason::LaunchEvent));
        let others = stops.map(|entry| entry.switches).sum::<f64>() + self.preemptions();
        let blocks = ledger.run.processes.iter().any(|process| process.blocks_launches);
        let is_only_reason = waits > (1.0 - COUNT_TOLERANCE) * self.switches_while_launching();
        (others < COUNT_TOLERANCE * waits && !blocks && is_only_reason).then_some(waits)
    }

    /// All context switches of each thread that launches, from its first to its last sample in the finding. Switches are
    /// shared evenly among the waits that are sampled, so a thread that also has long waits gives its launches too few.
    fn switches_while_launching(&self) -> f64 {
        let waiting = self.finding.entries.iter().filter(|entry| entry.switches > 0.0);
        let stacks: FxHashSet<_> = waiting.filter_map(|entry| entry.stack).collect();
        let (mut switches, mut since_launch_by_thread) = (0, FxHashMap::default());
        for sample in self.unclaimed.ledger.run.ticks.iter().flat_map(|tick| &tick.samples) {
            since_launch_by_thread.entry(sample.thread).and_modify(|since| *since += sample.growth.timeslices);
            if sample.stack.is_some_and(|stack| stacks.contains(&stack)) {
                switches += since_launch_by_thread.insert(sample.thread, 0).unwrap_or(0);
            }
        }
        switches as f64
    }

    /// A thread is preempted about once in a time slice, and only while another one wants its CPU.
    fn preemptions(&self) -> f64 {
        let ledger = self.unclaimed.ledger;
        let contention = ledger.seconds(|entry| entry.detail == Some(LedgerEntryDetail::Contention));
        contention.min(ledger.growth.ran.seconds()) / TIME_SLICE.seconds()
    }

    /// Whether working threads were stopped for the events of others. cuda-gdb stops all threads for every event, and gdb
    /// only for one that it announces.
    fn stops_bystanders(&self) -> bool {
        let run = self.unclaimed.ledger.run;
        let stops_all = self.unclaimed.answers.debugs_kernels() || run.answers.contains_key(&DebuggerQuery::Signals);
        let samples = run.ticks.iter().flat_map(|tick| &tick.samples);
        let held = samples.filter(|sample| sample.state == ThreadState::Held(None));
        let by_thread = ranked(held.map(|sample| (sample.thread, 1.0)));
        let all: f64 = by_thread.iter().map(|(_, samples)| samples).sum();
        stops_all && by_thread.first().is_some_and(|(_, most)| *most < NEARLY_ALL * all)
    }
}
