//! `thread-churn`: the debugger stops the program for each new thread.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| reason == StopReason::NewThread);
    Some(
        case.take_unusual_stops("thread-churn", "The debugger stops the program for each new thread", &claim)?
            .because(
                "It is held in clone. `set print thread-events off` hides the messages and keeps the stops.".to_owned(),
            )
            .remedy("start the threads once, and hand them work from a pool"),
    )
}
