//! `breakpoint`: a breakpoint in hot code. A condition, an ignore count or a dprintf does not spare the stop.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    // `catch throw` is a breakpoint in `__cxa_throw`, where the user can put an ordinary one too.
    let catches_nothing = case.options.lists(BreakpointKind::Catchpoint) == Some(false);
    let claim = case.stops(|reason| {
        matches!(reason, StopReason::Breakpoint | StopReason::DeviceBreakpoint)
            || (reason == StopReason::Exception && catches_nothing)
    });
    let (summary, evidence) =
        match case.part(&claim, |entry| entry.reason() == Some(StopReason::DeviceBreakpoint)) > 0.5 {
            true => (
                "A breakpoint in a kernel keeps stopping the program",
                "The lines above are where the host was at the time.",
            ),
            false => ("A breakpoint keeps stopping the program", "Each hit stops it, even if a condition is false."),
        };
    // cuda-gdb has a few breakpoints of its own, which it hits once.
    let take = if case.options.lists_any_breakpoint() == Some(false) {
        UnclaimedTime::take_unusual_stops
    } else {
        UnclaimedTime::take_stops
    };
    Some(
        take(case, "breakpoint", summary, &claim)?
            .because(evidence.to_owned())
            .because(case.listed(BreakpointKind::Breakpoint))
            .remedy("test the condition in the code, and break on a line inside that `if`")
            .remedy("`disable` the breakpoint, and `enable` it once the program is near the place"),
    )
}
