//! `fork-churn`: the debugger stops the program for each child that it starts, and again when the child ends.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;
use crate::recording::SignalNumber;

/// If so, its SIGCHLDs belong here.
pub fn forks(case: &UnclaimedTime) -> bool {
    case.profile.entries.iter().any(|entry| entry.reason() == Some(StopReason::NewProcess))
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| matches!(reason, StopReason::NewProcess | StopReason::Signal(SignalNumber::CHILD)));
    Some(
        case.take_unusual_stops("fork-churn", "The debugger stops the program for each child process", &claim)?
            .because("It is held in fork or vfork, and for each child's SIGCHLD.".to_owned())
            .remedy("start the workers once and keep them, or do their work in this process"),
    )
}
