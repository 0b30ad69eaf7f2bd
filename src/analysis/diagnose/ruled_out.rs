//! The causes that users often suspect, where they were measured and found small. A cause is not ruled out if it could
//! be hidden in time without a stack, or in stops without a known reason.

use super::causes::{allocator_churn, api_errors, breakpoint, cpu_contention, launch_events, page_faults, signals};
use super::finding::{CauseId, Finding};
use super::unclaimed::EntriesLeftToDiagnose;
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryDetail, RunLedger};
use crate::analysis::stop_reasons::{DebuggerStopFeaturesInUse, StopReason};
use crate::analysis::thresholds::{FINDING_SHARE, FULLY_SAMPLED_SHARE};
use crate::cuda::CudaPath;
use crate::debugger::Debugger;
use crate::debugger::cuda_gdb::{BREAK_ON_LAUNCH, KERNEL_EVENTS};

#[derive(Clone, Debug)]
pub struct RuledOutCause {
    pub id: CauseId,
    /// What a user would call the cause.
    pub name: &'static str,
    pub seconds: f64,
    /// The seconds as a share of the run.
    pub share: f64,
    /// The seconds are of stops that only look like this cause: nothing shows that the user had set it.
    pub is_upper_bound: bool,
}

/// The part of a run for which causes were ruled out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunPartCheckedForCauses {
    WholeRun,
    SampledTime,
    FilteredPart,
}

impl RunPartCheckedForCauses {
    pub(super) fn of(ledger: &RunLedger) -> Self {
        match ledger.sampled() < FULLY_SAMPLED_SHARE * ledger.active() {
            _ if ledger.is_filtered => Self::FilteredPart,
            true => Self::SampledTime,
            false => Self::WholeRun,
        }
    }
}

/// The share of the run in which the allocator was seen, and the share without stacks, where it may be too.
#[derive(Clone, Copy, Debug)]
pub struct UndecidedAllocatorShare {
    pub seen: f64,
    pub without_stacks: f64,
}

fn lacks_stack(entry: &LedgerEntry) -> bool {
    entry.stack.is_none() && matches!(entry.cost, Cost::Unknown | Cost::Blocked)
}

pub(super) fn causes(unclaimed: &EntriesLeftToDiagnose, findings: &[Finding]) -> Vec<RuledOutCause> {
    let ledger = unclaimed.ledger;
    let stopped = |fits: fn(StopReason) -> bool| ledger.seconds(|entry| entry.reason().is_some_and(fits));
    let unexplained_stops = ledger.seconds(|entry| {
        entry.cost == Cost::Stopped
            && entry.reason().is_none()
            && !unclaimed.stack_fits(entry, |class| class.starts_cuda)
    });
    let without_stack = ledger.seconds(lacks_stack);
    let is_traced = ledger.is_debugged && ledger.known_debugger().is_none_or(Debugger::is_gdb_based);
    let debugs_cuda =
        unclaimed.answers.debugs_kernels() && ledger.entries.iter().any(|entry| entry.path != CudaPath::None);

    let [breaks, reports] = [BREAK_ON_LAUNCH, KERNEL_EVENTS].map(|name| unclaimed.answers.is_cuda_option_on(name));
    let launch_option = if reports == Some(true) && breaks != Some(true) { KERNEL_EVENTS } else { BREAK_ON_LAUNCH };
    let device_stops =
        if breaks == Some(false) { 0.0 } else { stopped(|reason| reason == StopReason::DeviceBreakpoint) };
    let launch_stops = stopped(|reason| reason == StopReason::LaunchEvent) + device_stops;
    let api_error_stops = stopped(|reason| reason == StopReason::ApiError);
    let breakpoint_stops = stopped(|reason| {
        matches!(
            reason,
            StopReason::Breakpoint
                | StopReason::DeviceBreakpoint
                | StopReason::Step
                | StopReason::BreakpointReset
                | StopReason::Autostep
        )
    });
    let signal_stops = stopped(|reason| matches!(reason, StopReason::Signal(_)));
    let contention = ledger.seconds(|entry| entry.detail == Some(LedgerEntryDetail::Contention));
    let faults = ledger.seconds(|entry| matches!(entry.detail, Some(LedgerEntryDetail::Fault(_))));
    // Each row has whether the cause can occur in this run, its id and name, its seconds, and where it could be hidden.
    let candidates = [
        (true, allocator_churn::ID, "the host allocator", ledger.cost(Cost::Allocator), without_stack),
        (debugs_cuda, launch_events::ID, launch_option, launch_stops, unexplained_stops),
        (debugs_cuda, api_errors::ID, "failing CUDA calls", api_error_stops, unexplained_stops),
        (
            is_traced,
            breakpoint::ID,
            "breakpoints",
            breakpoint_stops,
            unexplained_stops
                + stopped(|reason| reason == StopReason::Script)
                + could_be_breakpoints(unclaimed, debugs_cuda),
        ),
        (is_traced, signals::ID, "signals", signal_stops, unexplained_stops),
        (true, page_faults::ID, "page faults", faults, without_stack),
        (ledger.growth.timeslices > 0, cpu_contention::ID, "CPU contention", contention, 0.0),
    ];
    let rule_out = |(can_occur, id, name, seconds, hidden): (bool, CauseId, _, f64, f64)| {
        // A long start of the debugger can dwarf a cause that still holds much of the program's own time.
        let is_much_of_run = id != allocator_churn::ID && ledger.share(seconds + hidden) >= FINDING_SHARE;
        let is_small = !unclaimed.stands_out(seconds + hidden)
            && !is_much_of_run
            && findings.iter().all(|finding| finding.id != id);
        let is_upper_bound = match id {
            launch_events::ID => breaks != Some(true) && reports != Some(true),
            breakpoint::ID => unclaimed.answers.lists_any_breakpoint() != Some(true),
            _ => false,
        };
        (can_occur && is_small).then(|| RuledOutCause {
            id,
            name,
            seconds,
            share: ledger.share(seconds),
            is_upper_bound,
        })
    };
    candidates.into_iter().filter_map(rule_out).collect()
}

/// The time in which breakpoints would not have been seen as such, if there can have been any.
fn could_be_breakpoints(unclaimed: &EntriesLeftToDiagnose, debugs_cuda: bool) -> f64 {
    let (ledger, possible) = (unclaimed.ledger, DebuggerStopFeaturesInUse::of(&unclaimed.answers));
    if !possible.breakpoints && !possible.watchpoints {
        return 0.0;
    }
    // These reasons come from where the thread was or from a neighbouring stop, and not from the trap itself.
    let is_inferred = |reason| match reason {
        StopReason::Breakpoint | StopReason::DeviceBreakpoint | StopReason::Step | StopReason::SymbolLoad => false,
        StopReason::LaunchEvent | StopReason::ModuleLoad => true,
        _ => ledger.has_interleaved_stops,
    };
    let inferred = ledger.seconds(|entry| {
        entry.cost != Cost::Startup
            && entry.reason().is_some_and(is_inferred)
            && !unclaimed.stack_fits(entry, |class| class.starts_cuda)
    });
    // While a kernel stands at a breakpoint, the host may only be waiting for the GPU.
    let waits = |entry: &LedgerEntry| {
        debugs_cuda && entry.cost != Cost::Stopped && matches!(entry.path, CudaPath::Sync | CudaPath::Copy)
    };
    inferred + unclaimed.comparison.added(waits).unwrap_or_else(|| ledger.seconds(waits)).max(0.0)
}

pub(super) fn undecided_allocator(unclaimed: &EntriesLeftToDiagnose) -> Option<UndecidedAllocatorShare> {
    let ledger = unclaimed.ledger;
    let (seen, unseen) = (ledger.cost(Cost::Allocator), ledger.seconds(lacks_stack));
    (!unclaimed.stands_out(seen) && unclaimed.stands_out(seen + unseen))
        .then(|| UndecidedAllocatorShare { seen: ledger.share(seen), without_stacks: ledger.share(unseen) })
}
