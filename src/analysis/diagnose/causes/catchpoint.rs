//! `catchpoint`: `catch syscall` stops every system call, and `catch throw` every exception.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;

pub const ID: CauseId = CauseId("catchpoint");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| matches!(reason, StopReason::Syscall | StopReason::Exception));
    let (summary, evidence) = match unclaimed.is_mostly(&selected, |entry| entry.reason() == Some(StopReason::Syscall))
    {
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
        unclaimed
            .take_stops(ID, summary, &selected)?
            .with_evidence(Evidence::Observation(evidence))
            .with_evidence(unclaimed.listed_breakpoints(BreakpointKind::Catchpoint))
            .with_remedy("`delete` the catchpoint, and `break` on the one function that matters"),
    )
}
