//! `device-breakpoint`: a breakpoint in a kernel is hit again and again, as with a condition or an ignore count.

use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reach_advice;
use crate::analysis::diagnose::reproducer_event::{BreakpointFilter, ReproducerEvent};
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stops::StopReason;
use crate::debugger::{BackendFunction, BreakpointKind};
use crate::recording::ObservedBreakpointKind;

pub(super) const CAUSE: Cause = Cause {
    name: "breakpoints in kernels",
    claim: |_| Claim::stops(|reason| reason == StopReason::DeviceBreakpoint),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let costs = time.device_breakpoint_costs(ObservedBreakpointKind::Breakpoint);
    // Launches are asynchronous, so the host waits in some later call, which is not the place to look at.
    let places = time.inputs.places_of(&costs);
    let remedies = reach_advice::for_device_breakpoint(time, &costs)
        .into_iter()
        .chain(super::breakpoint::remedies_for(&costs))
        .collect();
    let mut evidence = vec![Evidence::Observation(
        "The GPU stops whenever the breakpoint is reached, and longer if many warps reach it.",
    )];
    evidence.extend(time.inputs.breakpoint_evidence(costs, BreakpointKind::Breakpoint));
    Description { title: "A breakpoint in a kernel keeps stopping the GPU".into(), places, evidence, remedies }
}

/// cuda-gdb steps one warp past the breakpoint at each stop, however many warps have reached it.
fn count(time: &CauseTime) -> Option<EventCount> {
    let is_stepped = |entry: &LedgerEntry| {
        matches!(entry.reason(), Some(StopReason::DeviceBreakpoint | StopReason::Stepping | StopReason::Autostep))
    };
    let steps =
        time.inputs.debugger.backend_calls(BackendFunction::SingleStepWarp).filter(|_| time.has_nearly_all(is_stepped));
    time.listed_hits().or_else(|| EventCount::about(FindingEventKind::GpuStop, steps? as f64))
}

fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    Some(ReproducerEvent::DeviceBreakpoint(match time.inputs.may_have_entry(|entry| entry.condition.is_some()) {
        true => BreakpointFilter::Condition,
        false => BreakpointFilter::IgnoreCount,
    }))
}
