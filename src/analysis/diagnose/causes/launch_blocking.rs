//! `launch-blocking`: each launch waits for its kernel.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::MAJORITY;
use crate::cuda::{CudaPath, variables};
use crate::debugger::cuda_options;

pub(super) const CAUSE: Cause = Cause {
    name: "blocking launches",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count: |time| time.traced_launches(),
        reproducer: |_| Some(ReproducerEvent::Launch),
    }),
    suspicion: None,
};

fn is_set_by_debugger(inputs: &DiagnosisInputs) -> bool {
    inputs.ledger.run.processes.iter().any(|process| process.blocks_launches)
}

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    if is_set_by_debugger(inputs) {
        // The wait is inside the backend, where nothing tells it from the ordinary cost of a launch.
        return Claim::entries(|entry| entry.path == CudaPath::Launch);
    }
    let waits = |entry: &LedgerEntry| entry.path == CudaPath::Launch && entry.waits_in_driver();
    // The host would wait as long for kernels with -G somewhere else. They get a finding of their own.
    let in_debug_builds = inputs.gpu.map_or(0.0, |gpu| gpu.kernel_seconds(|kernel| kernel.is_debug_build));
    let is_set = inputs.ledger.variable(variables::LAUNCH_BLOCKING) == Some("1");
    if is_set && in_debug_builds <= MAJORITY * inputs.ledger.seconds(waits) {
        Claim::entries(waits)
    } else {
        Claim::nothing()
    }
}

fn describe(time: &CauseTime) -> Description {
    if is_set_by_debugger(time.inputs) {
        return Description {
            title: "The debugger makes each launch wait for its kernel".into(),
            places: time.places(),
            evidence: vec![Evidence::Observation(
                "It has turned launch blocking on in the driver. The seconds include its ordinary cost of a launch.",
            )],
            remedies: vec![Advice::commands(
                [cuda_options::set_option(cuda_options::LAUNCH_BLOCKING, "off")],
                "to let launches overlap",
            )],
        };
    }
    let mut evidence = Vec::from_iter(time.time_alone());
    evidence.push(Evidence::LaunchesBlockedBy(variables::LAUNCH_BLOCKING));
    Description {
        title: "Each launch waits for its kernel".into(),
        places: time.places(),
        evidence,
        remedies: vec![Advice::variable(variables::LAUNCH_BLOCKING, "0", "to let the host work while kernels run")],
    }
}
