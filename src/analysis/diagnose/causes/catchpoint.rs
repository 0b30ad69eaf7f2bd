//! `catchpoint`: `catch syscall` stops every system call, and `catch throw` every exception.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| matches!(reason, StopReason::Syscall | StopReason::Exception));
    let (summary, evidence) = match case.part(&claim, |entry| entry.reason() == Some(StopReason::Syscall)) > 0.5 {
        true => (
            "The debugger stops the program at every system call",
            "`catch syscall` does that, whichever call it names.",
        ),
        false => (
            "The debugger stops the program at every C++ exception",
            "`catch throw` does that, whatever its condition.",
        ),
    };
    Some(
        case.take_stops("catchpoint", summary, &claim)?
            .because(evidence.to_owned())
            .because(case.listed(BreakpointKind::Catchpoint))
            .remedy("`delete` the catchpoint, and `break` on the one function that matters"),
    )
}
