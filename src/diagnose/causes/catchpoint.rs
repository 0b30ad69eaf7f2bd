//! `catchpoint`: `catch syscall` stops every system call, and `catch throw` every exception.

use crate::diagnose::Finding;
use crate::diagnose::case::UnclaimedTime;
use crate::ledger::StopReason;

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
            .because(case.options.listed("catchpoint"))
            .remedy("`delete` the catchpoint, and `break` on the one function that matters"),
    )
}
