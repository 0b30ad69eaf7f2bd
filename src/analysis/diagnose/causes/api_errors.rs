//! `api-errors`: cuda-gdb stops the program to look at each CUDA call that fails.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| reason == StopReason::ApiError);
    let mut finding = case.take_stops("api-errors", "The debugger stops for each CUDA call that fails", &claim)?;
    // These two only hand on the error of an earlier call.
    let calls = || finding.places.iter().filter_map(|place| place.call.as_deref());
    if let Some(call) =
        calls().find(|call| !["cudaGetLastError", "cudaPeekAtLastError"].contains(call)).or(calls().next())
    {
        finding.summary = format!("{call} fails, and the debugger stops for each failure");
    }
    Some(
        finding
            .because("The program is held in cudbgReportDriverApiError, even if it handles the error.".to_owned())
            .setting(
                &case.options,
                &["set cuda api_failures hide", "set cuda driver_logs off"],
                "so that the debugger ignores them",
            )
            .remedy("avoid the failing call, or make it once and remember the answer"),
    )
}
