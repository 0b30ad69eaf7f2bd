//! `breakpoint`: a breakpoint in hot code. A condition, an ignore count or a dprintf does not avoid the stop.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::{BreakpointCost, Evidence};
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reach_advice;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::stops::StopReason;
use crate::cuda::CudaPath;
use crate::debugger::{BreakpointKind, gdb};
use crate::recording::{ObservedBreakpoint, ObservedBreakpointKind};

pub(super) const CAUSE: Cause = Cause {
    name: "breakpoints",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(may_be_the_users),
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Breakpoint),
    }),
    suspicion: Some(suspicion),
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    // `catch throw` is a breakpoint in `__cxa_throw`, but the user can put an ordinary one there too.
    let catches_nothing = inputs.debugger.lists(BreakpointKind::Catchpoint) == Some(false);
    Claim::stops(move |reason| reason == StopReason::Breakpoint || (reason == StopReason::Exception && catches_nothing))
}

/// cuda-gdb has a few breakpoints of its own, which it hits once.
fn may_be_the_users(time: &CauseTime) -> bool {
    time.inputs.debugger.lists_any_breakpoint() != Some(false) || time.exceeds_ordinary_start()
}

fn describe(time: &CauseTime) -> Description {
    let costs = time.host_breakpoint_costs();
    let remedies = reach_advice::for_host_breakpoint(time, &costs).into_iter().chain(remedies_for(&costs)).collect();
    let mut evidence = vec![Evidence::Observation("Each hit stops it, even if a condition is false.")];
    if time.inputs.ledger.has_calls_by_debugger {
        evidence.push(Evidence::Observation("A condition calls a function of the program, which takes further stops."));
    }
    evidence.extend(time.inputs.breakpoint_evidence(costs, BreakpointKind::Breakpoint));
    Description { title: "A breakpoint keeps stopping the program".into(), places: time.places(), evidence, remedies }
}

/// Where the breakpoint is not known, it may have a condition.
pub(super) fn remedies_for(costs: &[BreakpointCost]) -> Vec<Advice> {
    let in_code = match costs.first().map(|cost| &cost.breakpoint) {
        None | Some(ObservedBreakpoint { condition: Some(_), .. }) => {
            Some("test the condition in the code, and break on a line inside that `if`")
        }
        Some(ObservedBreakpoint { had_ignore_count: true, .. }) => {
            Some("count in the code, and break on a line that runs only when the count is reached")
        }
        Some(_) => None,
    };
    let later = "`disable` the breakpoint, and `enable` it once the program is near the place";
    let later = Advice::in_gdb_or(later, "disable the breakpoint until the program is near the place");
    in_code.into_iter().map(Advice::by_hand).chain([later]).collect()
}

/// A hit takes two stops: one at the breakpoint, and one after the step over it.
fn count(time: &CauseTime) -> Option<EventCount> {
    let observed = time.inputs.observed(&[ObservedBreakpointKind::Breakpoint]);
    let may_call = observed.iter().any(|entry| entry.condition.as_deref().is_some_and(gdb::may_call_function));
    time.listed_hits().or_else(|| time.host_stops(FindingEventKind::BreakpointHit, 2.0).filter(|_| !may_call))
}

fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    use StopReason::*;
    let inputs = time.inputs;
    let observed = inputs.observed(&[ObservedBreakpointKind::Breakpoint, ObservedBreakpointKind::HardwareBreakpoint]);
    let was_hit = observed.iter().any(|entry| entry.hits > 0)
        || inputs.debugger.listed_of_kind(BreakpointKind::Breakpoint).any(|entry| entry.hits > 0);
    inputs.is_traced().then(|| Suspicion {
        name: "breakpoints",
        seen: inputs
            .stopped_for(|reason| matches!(reason, Breakpoint | DeviceBreakpoint | Step | BreakpointReset | Autostep)),
        hidden: inputs.unexplained_stops()
            + inputs.stopped_for(|reason| reason == Script)
            + could_be_breakpoints(inputs),
        report: match inputs.debugger.lists_any_breakpoint() {
            _ if was_hit => DebuggersReport::Occurred,
            Some(true) => DebuggersReport::Nothing,
            _ => DebuggersReport::NotKnownToBeSet,
        },
    })
}

/// The time in which breakpoints would not have been seen as such, if there can have been any.
fn could_be_breakpoints(inputs: &DiagnosisInputs) -> f64 {
    if ![StopReason::Breakpoint, StopReason::Step].iter().any(|reason| reason.is_possible(inputs.debugger)) {
        return 0.0;
    }
    // Nothing in a stop inside a launch shows its reason.
    let in_launches = inputs.ledger.seconds(|entry| {
        matches!(entry.reason(), Some(StopReason::LaunchEvent | StopReason::ModuleLoad))
            && !inputs.stack_fits(entry, |class| class.starts_cuda)
    });
    let inferred = inputs.ledger.seconds(|entry| {
        entry.has_inferred_reason()
            && entry.cost == Cost::Stopped
            && inputs.debugger.lists_any_breakpoint() == Some(true)
    });
    // While a kernel stands at a breakpoint, the host may only be waiting for the GPU.
    let waits =
        |entry: &LedgerEntry| entry.cost != Cost::Stopped && matches!(entry.path, CudaPath::Sync | CudaPath::Copy);
    let longer_waits = match inputs.debugs_cuda() {
        true => inputs.comparison.added(waits).unwrap_or_else(|| inputs.ledger.seconds(waits)).max(0.0),
        false => 0.0,
    };
    in_launches + inferred + longer_waits
}
