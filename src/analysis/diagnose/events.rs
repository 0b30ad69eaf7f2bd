//! Counts the events behind a finding as its user would count them: hits, calls, signals, launches.
//!
//! A count comes from the debugger, the trace or the kernel where one of those has it. Otherwise it is estimated from context
//! switches. Each way holds only under some conditions, and gives no count outside them.

use super::cause_time::CauseTime;
use crate::analysis::ledger::{Cost, CoveredTime, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::{COUNT_TOLERANCE, NEARLY_ALL, SUSPENSIONS_OF_A_MODULE_LOAD, TIME_SLICE};
use crate::debugger::{BackendFunction, BreakpointKind};
use crate::recording::{Micros, ThreadId, ThreadState};

/// How often the event behind a finding happened, and what one cost in seconds. The count times the difference between `each`
/// and `each_alone` is the finding's added time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FindingEventCountAndCost {
    pub kind: FindingEventKind,
    pub count: u64,
    /// Whether the debugger or the trace of the GPU counted them.
    pub is_exact: bool,
    pub each: f64,
    /// `None` for an event that costs nothing alone, and without a run alone.
    pub each_alone: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingEventKind {
    BreakpointHit,
    /// A stop at a breakpoint in a kernel, by any number of warps.
    GpuStop,
    WatchpointHit,
    SingleStep,
    SteppingCommand,
    SystemCall,
    Exception,
    Signal,
    Thread,
    /// A call of `dlopen` or `dlclose` that loads or unloads something.
    LibraryChange,
    JitNotification,
    FailingCall,
    Launch,
    /// A copy or a memset.
    Copy,
    PageFault,
}

#[derive(Clone, Copy)]
pub struct EventCount {
    kind: FindingEventKind,
    pub count: u64,
    is_exact: bool,
}

impl EventCount {
    /// `None` for no events.
    pub fn exact(kind: FindingEventKind, count: u64) -> Option<Self> {
        (count > 0).then_some(Self { kind, count, is_exact: true })
    }

    pub fn about(kind: FindingEventKind, count: f64) -> Option<Self> {
        (count >= 1.0).then(|| Self { kind, count: count.round() as u64, is_exact: false })
    }

    pub(super) fn with_cost(self, time: &CauseTime) -> FindingEventCountAndCost {
        let Self { kind, count, is_exact } = self;
        let each_alone = time.claimed.alone.filter(|&alone| alone > 0.0).map(|alone| alone / count as f64);
        FindingEventCountAndCost { kind, count, is_exact, each: time.seconds() / count as f64, each_alone }
    }
}

impl CauseTime<'_> {
    /// Whether the cause has nearly all of the run's time that fits, so that a count for the whole run is its count.
    pub fn has_nearly_all(&self, fits: impl Fn(&LedgerEntry) -> bool) -> bool {
        self.inputs.covers_whole_run() && self.seconds_of(&fits) > NEARLY_ALL * self.inputs.ledger.seconds(&fits)
    }

    /// For a count that the debugger or the trace has made of the whole run.
    pub fn counted_in_run(&self, kind: FindingEventKind, count: u64) -> Option<EventCount> {
        EventCount::exact(kind, count).filter(|_| self.inputs.covers_whole_run())
    }

    /// The hits of all listed breakpoints. `None` if one has a condition, since gdb counts only the hits that meet it.
    pub fn listed_hits(&self) -> Option<EventCount> {
        let listed = self.inputs.debugger.listed_of_kind(BreakpointKind::Breakpoint);
        let hits = listed.map(|entry| (!entry.has_condition).then_some(entry.hits)).collect::<Option<Vec<_>>>()?;
        self.counted_in_run(FindingEventKind::BreakpointHit, hits.into_iter().fold(0, u64::saturating_add))
    }

    /// The trace does not say how often a graph was launched, so it gives no count for a program that uses graphs.
    pub fn traced_launches(&self) -> Option<EventCount> {
        let all = self.inputs.gpu.filter(|gpu| gpu.is_exact)?.trace.sum_of_kernels(|_| true);
        self.counted_in_run(FindingEventKind::Launch, all.launches).filter(|_| all.launches_by_graphs == 0)
    }

    pub fn page_faults(&self) -> Option<EventCount> {
        let faults = self.inputs.ledger.growth.page_faults as f64;
        EventCount::about(FindingEventKind::PageFault, faults)
            .filter(|_| self.has_nearly_all(LedgerEntry::is_page_fault))
    }

    /// For events that each make cuda-gdb suspend the GPU once. Without a GPU, each stops its thread `stops_per_event` times.
    pub fn host_stops(&self, kind: FindingEventKind, stops_per_event: f64) -> Option<EventCount> {
        let inputs = self.inputs;
        if !inputs.suspends_gpu() {
            return self.by_stops(kind, stops_per_event);
        }
        let is_later_stop =
            |entry: &LedgerEntry| entry.cost == Cost::Stopped && !inputs.stack_fits(entry, |class| class.starts_cuda);
        let suspensions = inputs.debugger.backend_calls(BackendFunction::SuspendDevice)? as f64;
        // A module that is loaded lazily takes a few suspensions too, which are too short to show in the seconds.
        let is_load =
            |entry: &LedgerEntry| matches!(entry.reason(), Some(StopReason::ModuleLoad | StopReason::BreakpointReset));
        let has_loads = inputs.ledger.entries.iter().any(|entry| is_later_stop(entry) && is_load(entry));
        let is_sure = !has_loads || SUSPENSIONS_OF_A_MODULE_LOAD < COUNT_TOLERANCE * suspensions;
        // Every run has one suspension.
        EventCount::about(kind, suspensions - 1.0)
            .filter(|_| is_sure && !inputs.ledger.has_calls_by_debugger && self.has_nearly_all(is_later_stop))
    }

    /// For events that each stop their own thread so many times, and no other thread.
    pub fn by_stops(&self, kind: FindingEventKind, stops_per_event: f64) -> Option<EventCount> {
        let has_other_stops =
            self.inputs.suspends_gpu() || self.inputs.ledger.has_calls_by_debugger || self.stops_bystanders();
        self.by_switches(kind, stops_per_event).filter(|_| !has_other_stops)
    }

    /// The estimator. The kernel counts how often each thread gets a CPU, and the ledger divides that among the stops and sleeps
    /// that it has sampled. The cause's part counts only if it is nearly all that the program's threads had in the same time.
    pub fn by_switches(&self, kind: FindingEventKind, switches_per_event: f64) -> Option<EventCount> {
        let ledger = self.inputs.ledger;
        let covered = CoveredTime::of(self.entries.iter().filter(|entry| entry.switches > 0.0));
        let counts = |at: Micros, thread: ThreadId| covered.contains(at) && ledger.is_own_by_thread[thread.index()];
        let samples = ledger.run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample)));
        let growth = samples.filter(|(at, sample)| counts(*at, sample.thread)).map(|(_, sample)| sample.growth);
        let (all, ran) =
            growth.fold((0.0, 0.0), |(all, ran), growth| (all + growth.timeslices as f64, ran + growth.ran.seconds()));
        // A preemption looks like a stop in that count. Other work, dbgprof's too, can cause one in each time slice.
        let preemptions = ran / TIME_SLICE.seconds();
        let captures = ledger.run.stack_captures.iter();
        let by_dbgprof =
            captures.filter(|capture| capture.held > Micros(0) && counts(capture.at, capture.thread)).count();
        let others = (all - by_dbgprof as f64 - self.switches()).max(0.0) + preemptions;
        EventCount::about(kind, self.switches() / switches_per_event)
            .filter(|_| others < COUNT_TOLERANCE * self.switches())
    }

    /// Whether working threads were stopped for the events of others. cuda-gdb stops all threads for every event, and gdb
    /// only for one that it announces.
    fn stops_bystanders(&self) -> bool {
        let debugger = self.inputs.debugger;
        let stops_all = debugger.debugs_kernels || !debugger.announced_signals.is_empty();
        let samples = self.inputs.ledger.run.ticks.iter().flat_map(|tick| &tick.samples);
        let held = samples.filter(|sample| sample.state == ThreadState::Held(None));
        let by_thread = ranked(held.map(|sample| (sample.thread, 1.0)));
        let all: f64 = by_thread.iter().map(|(_, samples)| samples).sum();
        stops_all && by_thread.first().is_some_and(|(_, most)| *most < NEARLY_ALL * all)
    }
}
