//! `api-errors`: cuda-gdb stops the program to look at each CUDA call that fails.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::api;
use crate::debugger::cuda_gdb;

pub const ID: CauseId = CauseId("api-errors");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::ApiError);
    let mut finding = unclaimed.take_stops(ID, "The debugger stops for each CUDA call that fails", &selected)?;
    let calls = || finding.places.iter().filter_map(|place| place.call.as_deref());
    if let Some(call) = calls().find(|call| !api::returns_earlier_error(call)).or(calls().next()) {
        finding.summary = format!("{call} fails, and the debugger stops for each failure");
    }
    Some(
        finding
            .with_evidence(Evidence::Observation(
                "The program is held in cudbgReportDriverApiError, even if it handles the error.",
            ))
            .with_commands(&unclaimed.answers, &cuda_gdb::IGNORE_API_ERRORS, "so that the debugger ignores them")
            .with_remedy("avoid the failing call, or make it once and remember the answer"),
    )
}
