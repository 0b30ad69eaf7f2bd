//! `breakpoint`: a breakpoint in hot code. A condition, an ignore count or a dprintf does not avoid the stop.

use crate::analysis::diagnose::{BreakpointCost, CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;
use crate::recording::ObservedBreakpoint;

pub const ID: CauseId = CauseId("breakpoint");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    // `catch throw` is a breakpoint in `__cxa_throw`, but the user can put an ordinary one there too.
    let catches_nothing = unclaimed.answers.lists(BreakpointKind::Catchpoint) == Some(false);
    let selected = unclaimed
        .stops(|reason| reason == StopReason::Breakpoint || (reason == StopReason::Exception && catches_nothing));
    // cuda-gdb has a few breakpoints of its own, which it hits once.
    let take = if unclaimed.answers.lists_any_breakpoint() == Some(false) {
        EntriesLeftToDiagnose::take_unusual_stops
    } else {
        EntriesLeftToDiagnose::take_stops
    };
    let finding = take(unclaimed, ID, "A breakpoint keeps stopping the program", &selected)?;
    let costs = unclaimed.host_breakpoint_costs(&finding.entries, finding.seconds);
    let finding = with_remedies(finding, &costs);
    Some(
        finding
            .with_evidence(Evidence::Observation("Each hit stops it, even if a condition is false."))
            .with_evidence(unclaimed.breakpoint_evidence(costs, BreakpointKind::Breakpoint)),
    )
}

/// Where the breakpoint is not known, it may have a condition.
pub(super) fn with_remedies(finding: Finding, costs: &[BreakpointCost]) -> Finding {
    let finding = match costs.first().map(|cost| &cost.breakpoint) {
        None | Some(ObservedBreakpoint { condition: Some(_), .. }) => {
            finding.with_remedy("test the condition in the code, and break on a line inside that `if`")
        }
        Some(ObservedBreakpoint { had_ignore_count: true, .. }) => {
            finding.with_remedy("count in the code, and break on a line that runs only when the count is reached")
        }
        Some(_) => finding,
    };
    finding.with_remedy("`disable` the breakpoint, and `enable` it once the program is near the place")
}
