//! `gpu-sharing`: the program's kernels wait while another process has the GPU.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::{Claim, SecondsInBothRuns};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::gpu::TimeLostToOtherProcesses;
use crate::analysis::ledger::LedgerEntry;

pub(super) const CAUSE: Cause = Cause {
    name: "other processes on the GPU",
    claim,
    finding: Some(FindingParts { rule: FindingRule::LeadsIfLargest, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn lost_in_explained_run(inputs: &DiagnosisInputs) -> Option<TimeLostToOtherProcesses> {
    TimeLostToOtherProcesses::of(inputs.ledger, 1.0, &inputs.gpu?)
}

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let Some((gpu, lost)) = inputs.gpu.zip(lost_in_explained_run(inputs)) else { return Claim::nothing() };
    let alone = inputs
        .comparison
        .baseline
        .map(|alone| TimeLostToOtherProcesses::of(alone.ledger, alone.scale, &gpu).map_or(0.0, |lost| lost.seconds));
    let seconds = SecondsInBothRuns { explained: lost.seconds, alone };
    Claim::part_of(LedgerEntry::waits_in_driver, move |_| seconds)
}

fn describe(time: &CauseTime) -> Description {
    Description {
        title: "The program waits while another process has the GPU".into(),
        places: time.places_of_waits(),
        evidence: Vec::from_iter(lost_in_explained_run(time.inputs).map(Evidence::SharedGpu)),
        remedies: vec![
            Advice::by_hand("use a GPU that is free: `nvidia-smi` shows which, and `CUDA_VISIBLE_DEVICES` chooses it"),
            Advice::by_hand("wait for the GPU less often, since each wait can last until the other process gives way"),
        ],
    }
}
