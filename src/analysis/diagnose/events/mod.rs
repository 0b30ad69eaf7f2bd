//! Counts the events behind a finding as its user would count them: hits, calls, signals, launches. Each way of counting
//! holds only under some conditions, and gives no count outside them.

mod failing_calls;
mod switches;

use super::causes;
use super::finding::{Finding, FindingEventCountAndCost, FindingEventKind, ObservedCountUnit};
use super::unclaimed::EntriesLeftToDiagnose;
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryDetail};
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::{COUNT_TOLERANCE, MAJORITY, NEARLY_ALL, SUSPENSIONS_OF_A_MODULE_LOAD};
use crate::cuda::CudaPath;
use crate::debugger::BreakpointKind;
use crate::debugger::gdb_command_text::CommandKind;

pub(super) fn events_of(finding: &Finding, unclaimed: &EntriesLeftToDiagnose) -> Option<FindingEventCountAndCost> {
    let counter = FindingEventCounter { finding, unclaimed };
    let hits = counter.listed_hits().map(|hits| (FindingEventKind::BreakpointHit, hits));
    let exact = hits.or_else(|| Some((FindingEventKind::Launch, counter.traced_launches()?)));
    let exact = exact.or_else(|| Some((FindingEventKind::Copy, counter.traced_copies()?)));
    let (kind, count) = exact.or_else(|| counter.estimate())?;
    let (debugged, alone) = counter.seconds(kind);
    (count >= 1.0).then(|| FindingEventCountAndCost {
        kind,
        count: count.round() as u64,
        is_exact: exact.is_some() || kind == FindingEventKind::SteppingCommand,
        each: debugged / count,
        each_alone: alone.map(|alone| alone / count).filter(|&each| each > 0.0),
    })
}

struct FindingEventCounter<'c, 'a, 'r> {
    finding: &'c Finding,
    unclaimed: &'c EntriesLeftToDiagnose<'a, 'r>,
}

impl FindingEventCounter<'_, '_, '_> {
    fn estimate(&self) -> Option<(FindingEventKind, f64)> {
        use FindingEventKind::*;
        let is_mostly = |reason| self.share(|entry| entry.reason() == Some(reason)) > MAJORITY;
        let answers = self.unclaimed.answers;
        let (kind, count) = match self.finding.id {
            causes::device_breakpoint::ID => (GpuStop, self.stops_in_kernels()),
            causes::stepping::ID => (SteppingCommand, self.stepping_commands()),
            causes::breakpoint::ID => (BreakpointHit, self.host_stops(2.0)),
            causes::watchpoint::ID if answers.lists(BreakpointKind::HardwareWatchpoint) == Some(true) => {
                (WatchpointHit, self.host_stops(1.0))
            }
            causes::watchpoint::ID if answers.lists(BreakpointKind::SoftwareWatchpoint) == Some(true) => {
                (SingleStep, self.host_stops(1.0))
            }
            causes::catchpoint::ID if is_mostly(StopReason::Syscall) => (SystemCall, self.by_switches(2.0)),
            causes::catchpoint::ID => (Exception, self.host_stops(2.0)),
            causes::signals::ID => (Signal, self.host_stops(1.0)),
            causes::thread_churn::ID => (Thread, self.new_threads()),
            causes::library_loads::ID => (LibraryChange, self.by_switches(4.0)),
            causes::jit_registration::ID => (JitNotification, self.by_switches(2.0)),
            causes::api_errors::ID if self.has_context() => (FailingCall, self.failing_calls()),
            causes::api_errors::ID => (FailingCall, self.by_switches(2.0)),
            causes::launch_events::ID => (Launch, self.stops_at_launches()),
            causes::launch_overhead::ID => (Launch, self.launches()),
            causes::page_faults::ID | causes::managed_memory::ID => (PageFault, self.page_faults()),
            _ => return None,
        };
        Some((kind, count?))
    }

    /// The seconds of all the events, debugged and alone.
    fn seconds(&self, kind: FindingEventKind) -> (f64, Option<f64>) {
        let path = match kind {
            FindingEventKind::Launch => CudaPath::Launch,
            FindingEventKind::Copy => CudaPath::Copy,
            _ => return (self.finding.seconds, None),
        };
        let is_call = |entry: &LedgerEntry| entry.path == path && entry.cost != Cost::Observer;
        (self.unclaimed.ledger.seconds(is_call).max(self.finding.seconds), self.unclaimed.alone(is_call))
    }

    /// The fraction of the finding's entries' time that fits.
    fn share(&self, fits: impl Fn(&LedgerEntry) -> bool) -> f64 {
        let entries = || self.finding.entries.iter();
        let seconds = |entry: &LedgerEntry| entry.seconds;
        entries().filter(|entry| fits(entry)).map(seconds).sum::<f64>() / entries().map(seconds).sum::<f64>()
    }

    /// Whether the finding has nearly all of the run's time that fits, so that a count for the whole run is its count.
    fn has_nearly_all(&self, fits: impl Fn(&LedgerEntry) -> bool) -> bool {
        let own: f64 = self.finding.entries.iter().filter(|entry| fits(entry)).map(|entry| entry.seconds).sum();
        self.covers_the_run() && own > NEARLY_ALL * self.unclaimed.ledger.seconds(fits)
    }

    /// A count for the whole run does not go with the seconds of a part of it.
    fn covers_the_run(&self) -> bool {
        let ledger = self.unclaimed.ledger;
        !ledger.is_filtered && ledger.cost(Cost::Unsampled) < COUNT_TOLERANCE * ledger.active()
    }

    /// Whether cuda-gdb has a GPU to suspend at each stop. It then stops every thread several times for one event.
    fn has_context(&self) -> bool {
        let EntriesLeftToDiagnose { ledger, answers, .. } = self.unclaimed;
        answers.backend_calls("suspend_device").is_some_and(|calls| calls > 0)
            || (answers.debugs_kernels()
                && ledger.entries.iter().any(|entry| self.unclaimed.stack_fits(entry, |class| class.in_backend)))
    }

    fn listed_hits(&self) -> Option<f64> {
        let applies =
            [causes::breakpoint::ID, causes::device_breakpoint::ID].contains(&self.finding.id) && self.covers_the_run();
        self.unclaimed.answers.breakpoint_hits().filter(|&hits| applies && hits > 0).map(|hits| hits as f64)
    }

    /// The trace does not say how often a graph was launched, so it gives no count for a program that uses graphs.
    fn traced_launches(&self) -> Option<f64> {
        let all = self.unclaimed.gpu.filter(|gpu| gpu.is_exact)?.trace.sum_of_kernels(|_| true);
        let is_per_launch = [causes::launch_overhead::ID, causes::launch_blocking::ID].contains(&self.finding.id);
        (is_per_launch && self.covers_the_run() && all.launches > 0 && all.launches_by_graphs == 0)
            .then_some(all.launches as f64)
    }

    /// The trace counts all copies, also those of graphs and those that do not wait for the backend. So its count holds only if
    /// the program waited about as often.
    fn traced_copies(&self) -> Option<f64> {
        let copies = self.unclaimed.gpu.filter(|gpu| gpu.is_exact)?.trace.copies.count as f64;
        let is_copy = |entry: &LedgerEntry| entry.path == CudaPath::Copy;
        let applies = self.finding.id == causes::backend_calls::ID
            && self.share(is_copy) > NEARLY_ALL
            && self.has_nearly_all(is_copy);
        (applies && self.counted(ObservedCountUnit::Waits)? > MAJORITY * copies).then_some(copies)
    }

    /// Counts events that each stop the host once. cuda-gdb suspends the GPU once for each, and once in every run.
    fn host_stops(&self, switches_per_event: f64) -> Option<f64> {
        if !self.has_context() {
            return self.by_switches(switches_per_event);
        }
        let is_later_stop = |entry: &LedgerEntry| {
            entry.cost == Cost::Stopped && !self.unclaimed.stack_fits(entry, |class| class.starts_cuda)
        };
        let suspensions = self.unclaimed.answers.backend_calls("suspend_device")?;
        // A module that is loaded lazily takes a few suspensions too, which are too short to show in the seconds.
        let is_load =
            |entry: &LedgerEntry| matches!(entry.reason(), Some(StopReason::ModuleLoad | StopReason::BreakpointReset));
        let has_loads = self.unclaimed.ledger.entries.iter().any(|entry| is_later_stop(entry) && is_load(entry));
        let is_sure = !has_loads || SUSPENSIONS_OF_A_MODULE_LOAD < COUNT_TOLERANCE * suspensions as f64;
        (is_sure && self.has_nearly_all(is_later_stop)).then_some(suspensions as f64 - 1.0)
    }

    fn stepping_commands(&self) -> Option<f64> {
        let steps = self.unclaimed.ledger.commands.iter().filter(|command| command.kind == CommandKind::Step);
        steps.map(|command| (!command.is_count_lower_bound).then_some(command.count as f64)).sum()
    }

    /// cuda-gdb steps one warp past the breakpoint at each stop, however many warps have reached it.
    fn stops_in_kernels(&self) -> Option<f64> {
        let is_stepped = |entry: &LedgerEntry| {
            matches!(entry.reason(), Some(StopReason::DeviceBreakpoint | StopReason::Stepping | StopReason::Autostep))
        };
        self.unclaimed
            .answers
            .backend_calls("single_step_warp")
            .filter(|_| self.has_nearly_all(is_stepped))
            .map(|calls| calls as f64)
    }

    /// A GPU that has stopped by itself is resumed without having been suspended.
    fn stops_at_launches(&self) -> Option<f64> {
        let answers = self.unclaimed.answers;
        let [resumed, suspended] = ["resume_device", "suspend_device"].map(|call| answers.backend_calls(call));
        let applies = self.covers_the_run()
            && answers.lists_any_breakpoint() == Some(false)
            && answers.is_cuda_option_on(crate::debugger::cuda_gdb::BREAK_ON_LAUNCH) == Some(true);
        applies.then_some(resumed? as f64 - suspended? as f64)
    }

    /// Most short threads are never sampled, but Linux numbers threads in sequence. Other processes take numbers too,
    /// so the range counts only if the stops bear it out: the starting thread is switched once or twice for each.
    fn new_threads(&self) -> Option<f64> {
        let run = self.unclaimed.ledger.run;
        let started = run.threads.iter().filter(|thread| {
            let process = &run.processes[thread.process.index()];
            process.traced && process.pid.main_thread() != thread.tid
        });
        let ids = started.map(|thread| f64::from(thread.tid.0));
        let range = ids.clone().reduce(f64::max)? - ids.reduce(f64::min)? + 1.0;
        let switches = self.counted(ObservedCountUnit::Stops)?;
        let is_borne_out = (1.0 - COUNT_TOLERANCE..=2.0 + COUNT_TOLERANCE).contains(&(switches / range));
        (self.covers_the_run() && is_borne_out).then_some(range.min(switches))
    }

    fn page_faults(&self) -> Option<f64> {
        let faults = self.counted(ObservedCountUnit::Faults)?;
        self.has_nearly_all(|entry| matches!(entry.detail, Some(LedgerEntryDetail::Fault(_)))).then_some(faults)
    }

    fn counted(&self, unit: ObservedCountUnit) -> Option<f64> {
        (self.finding.frequency.unit == unit).then_some(self.finding.frequency.count as f64)
    }
}

#[cfg(test)]
mod tests;
