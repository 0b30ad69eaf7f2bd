//! `thread-churn`: the debugger stops the program for each new thread.

use crate::analysis::diagnose::{CauseId, Evidence, Finding, UnclaimedTime};
use crate::analysis::stop_reasons::StopReason;

pub const ID: CauseId = CauseId("thread-churn");

pub(super) fn find(unclaimed: &mut UnclaimedTime) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::NewThread);
    Some(
        unclaimed
            .take_unusual_stops(ID, "The debugger stops the program for each new thread", &selected)?
            .with_evidence(Evidence::Observation(
                "It is held in clone. `set print thread-events off` hides the messages and keeps the stops.",
            ))
            .with_remedy("start the threads once, and hand them work from a pool"),
    )
}
