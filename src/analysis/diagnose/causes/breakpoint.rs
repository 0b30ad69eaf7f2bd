//! `breakpoint`: a breakpoint in hot code. A condition, an ignore count or a dprintf does not avoid the stop.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;

pub const ID: CauseId = CauseId("breakpoint");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    // `catch throw` is a breakpoint in `__cxa_throw`, but the user can put an ordinary one there too.
    let catches_nothing = unclaimed.answers.lists(BreakpointKind::Catchpoint) == Some(false);
    let selected = unclaimed.stops(|reason| {
        matches!(reason, StopReason::Breakpoint | StopReason::DeviceBreakpoint)
            || (reason == StopReason::Exception && catches_nothing)
    });
    let (summary, evidence) =
        match unclaimed.is_mostly(&selected, |entry| entry.reason() == Some(StopReason::DeviceBreakpoint)) {
            true => (
                "A breakpoint in a kernel keeps stopping the program",
                "The lines above are where the host was at the time.",
            ),
            false => ("A breakpoint keeps stopping the program", "Each hit stops it, even if a condition is false."),
        };
    // cuda-gdb has a few breakpoints of its own, which it hits once.
    let take = if unclaimed.answers.lists_any_breakpoint() == Some(false) {
        EntriesLeftToDiagnose::take_unusual_stops
    } else {
        EntriesLeftToDiagnose::take_stops
    };
    Some(
        take(unclaimed, ID, summary, &selected)?
            .with_evidence(Evidence::Observation(evidence))
            .with_evidence(unclaimed.listed_breakpoints(BreakpointKind::Breakpoint))
            .with_remedy("test the condition in the code, and break on a line inside that `if`")
            .with_remedy("`disable` the breakpoint, and `enable` it once the program is near the place"),
    )
}
