//! `api-errors`: cuda-gdb stops the program to look at each CUDA call that fails.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::NEARLY_ALL;
use crate::cuda::api;
use crate::debugger::{BackendFunction, cuda_gdb};

pub(super) const CAUSE: Cause = Cause {
    name: "failing CUDA calls",
    claim: |_| Claim::stops(|reason| reason == StopReason::ApiError),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: Some(suspicion),
};

fn describe(time: &CauseTime) -> Description {
    let places = time.places();
    let calls = || places.iter().filter_map(|place| place.call.as_deref());
    let title = match calls().find(|call| !api::returns_earlier_error(call)).or(calls().next()) {
        Some(call) => format!("{call} fails, and the debugger stops for each failure"),
        None => "The debugger stops for each CUDA call that fails".into(),
    };
    Description {
        title,
        places,
        evidence: vec![Evidence::Observation(
            "The program is held in cudbgReportDriverApiError, even if it handles the error.",
        )],
        remedies: vec![
            Advice::commands(cuda_gdb::IGNORE_API_ERRORS, "so that the debugger ignores them"),
            Advice::by_hand("avoid the failing call, or make it once and remember the answer"),
        ],
    }
}

/// A real driver reports one failure several times, and how often depends on the call. Only the debugger's warnings count them.
fn count(time: &CauseTime) -> Option<EventCount> {
    let announced = time.inputs.ledger.run.session.announced.failed_runtime_calls;
    let is_in_runtime =
        time.share_on_stacks(|class| class.api.is_some_and(|call| call.starts_with("cuda"))) > NEARLY_ALL;
    let exact = time.counted_in_run(FindingEventKind::FailingCall, announced).filter(|_| is_in_runtime);
    exact.or_else(|| time.by_stops(FindingEventKind::FailingCall, 2.0))
}

fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    let enables_peer_access = time.share_on_stacks(|class| class.api == Some("cudaDeviceEnablePeerAccess")) > 0.0;
    Some(if enables_peer_access { ReproducerEvent::FailingPeerAccess } else { ReproducerEvent::FailingFree })
}

fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    let inputs = time.inputs;
    // cuda-gdb fetches the driver's log once in every run, and again for each error in it.
    let has_logged = inputs.debugger.backend_calls(BackendFunction::ConsumeCudaLogs).is_some_and(|calls| calls > 1);
    let has_occurred = has_logged || inputs.ledger.run.session.announced.cuda_errors > 0;
    inputs.debugs_cuda().then(|| Suspicion {
        name: "failing CUDA calls",
        seen: time.seconds(),
        hidden: inputs.unexplained_stops(),
        report: if has_occurred { DebuggersReport::Occurred } else { DebuggersReport::Nothing },
    })
}
