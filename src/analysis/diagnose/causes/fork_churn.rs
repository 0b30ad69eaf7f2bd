//! `fork-churn`: the debugger stops the program for each child that it starts, and again when the child ends.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::recording::SignalNumber;

pub const ID: CauseId = CauseId("fork-churn");

/// Whether the program was stopped for a new child. If so, its stops for SIGCHLD belong to this cause.
pub(super) fn forks(unclaimed: &EntriesLeftToDiagnose) -> bool {
    unclaimed.ledger.entries.iter().any(|entry| entry.reason() == Some(StopReason::NewProcess))
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected =
        unclaimed.stops(|reason| matches!(reason, StopReason::NewProcess | StopReason::Signal(SignalNumber::CHILD)));
    Some(
        unclaimed
            .take_unusual_stops(ID, "The debugger stops the program for each child process", &selected)?
            .with_evidence(Evidence::Observation("It is held in fork or vfork, and for each child's SIGCHLD."))
            .with_remedy("start the workers once and keep them, or do their work in this process"),
    )
}
