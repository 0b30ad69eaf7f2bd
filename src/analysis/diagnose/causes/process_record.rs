//! `process-record`: `record full` single-steps the program, and logs what each instruction changes.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;

pub const ID: CauseId = CauseId("process-record");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::ProcessRecord);
    Some(
        unclaimed
            .take_stops(ID, "The debugger records each instruction for reverse execution", &selected)?
            .with_evidence(Evidence::Observation("Its stack is in the code of `record full`."))
            .with_remedy(
                "`record stop`, and start `record` again only just before the place that you want to go back from",
            ),
    )
}
