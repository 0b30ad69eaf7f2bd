//! `launch-overhead`: each kernel launch costs more under the debugger.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reach_advice;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::thresholds::{CLEAR_LAUNCH_GROWTH, MAJORITY, SMALLEST_MENTIONED_SHARE};
use crate::cuda::CudaPath;
use crate::debugger::cuda_options::LAUNCH_BACKTRACE;

pub(super) const CAUSE: Cause = Cause {
    name: "launch overhead",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(is_more_than_noise),
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Launch),
    }),
    suspicion: None,
};

fn is_in_backend(entry: &LedgerEntry, inputs: &DiagnosisInputs) -> bool {
    inputs.stack_fits(entry, |class| class.in_backend)
}

/// Beside a run alone, the launches count whole. Without one, only their time in the backend is known to be the debugger's.
fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let wait_for_gpu = inputs.gpu.is_some_and(|gpu| gpu.launches_wait_for_gpu);
    Claim::entries(move |entry| {
        let counts_whole = inputs.has_run_alone() && !(wait_for_gpu && entry.waits_in_driver());
        entry.path == CudaPath::Launch && (counts_whole || is_in_backend(entry, inputs))
    })
}

/// With no backend to see, launches must take clearly longer than alone.
fn is_more_than_noise(time: &CauseTime) -> bool {
    let worked = time.seconds_of(|entry| entry.cost != Cost::Queued);
    let has_grown = time.claimed.alone.is_none_or(|alone| worked >= CLEAR_LAUNCH_GROWTH * alone);
    let in_backend = time.seconds_of(|entry| is_in_backend(entry, time.inputs));
    has_grown || time.added().is_some_and(|added| in_backend > MAJORITY * added && added > MAJORITY * in_backend)
}

fn describe(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let all_launches = inputs.ledger.seconds(|entry| entry.path == CudaPath::Launch && entry.cost != Cost::Stopped);
    let backend_share = time.seconds_of(|entry| is_in_backend(entry, inputs)) / all_launches;
    let helper = inputs.busiest_during(Cost::Backend).filter(|helper| helper.share >= SMALLEST_MENTIONED_SHARE);
    let title = match (time.is_mostly(|entry| is_in_backend(entry, inputs)), &helper) {
        (true, Some(_)) => "Each kernel launch waits for the debugger's helper process",
        (true, None) => "Each kernel launch goes through the debugger's backend",
        (false, _) => "Kernel launches cost more under the debugger",
    };
    let places = time.places();
    let named = places.iter().filter(|place| place.kernel.is_some() || place.operator.is_some());
    let mut evidence = Vec::new();
    if named.map(|place| place.seconds).sum::<f64>() < MAJORITY * time.seconds() {
        evidence.extend(most_launched(inputs));
    }
    if backend_share > 0.0 {
        evidence.push(Evidence::LaunchTimeInBackend { share: backend_share, helper });
    }
    evidence.extend(time.claimed.alone.filter(|&alone| alone > 0.0).map(Evidence::LaunchTimeAlone));
    let mut remedies = vec![Advice::launch_less(inputs), reach_advice::for_launches(time, &places, count(time))];
    let options = &inputs.debugger.cuda_options;
    if options.is_on(LAUNCH_BACKTRACE) == Some(true) {
        evidence.insert(0, Evidence::LaunchOptionsOn(vec![LAUNCH_BACKTRACE]));
        let purpose = "so that the host's stack is not taken at each launch";
        remedies.insert(0, Advice::commands([options.turn_off(LAUNCH_BACKTRACE)], purpose));
    }
    Description { title: title.into(), places, evidence, remedies }
}

/// The trace names the kernels that the stacks do not, such as those that are launched through the driver's API.
fn most_launched(inputs: &DiagnosisInputs) -> Option<Evidence> {
    const NAMED_LIMIT: usize = 3;
    let trace = inputs.gpu?.trace;
    let all = trace.sum_of_kernels(|_| true).launches as f64;
    let shares = trace.kernels.iter().filter_map(|kernel| {
        Some((inputs.stacks.kernel_name(kernel.name.as_deref()?).short.clone(), kernel.launches as f64 / all))
    });
    let most: Vec<_> = ranked(shares).into_iter().take(NAMED_LIMIT).collect();
    (!most.is_empty()).then_some(Evidence::MostLaunched(most))
}

/// A launch waits for the backend once.
fn count(time: &CauseTime) -> Option<EventCount> {
    let waits_in_backend = time.is_mostly(|entry| is_in_backend(entry, time.inputs));
    time.traced_launches().or_else(|| time.by_switches(FindingEventKind::Launch, 1.0).filter(|_| waits_in_backend))
}
