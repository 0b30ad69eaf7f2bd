//! `spin-wait`: by default a call that waits for the GPU keeps a whole CPU core busy.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::gpu::TimeLostToOtherProcesses;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::thresholds::MAJORITY;
use crate::cuda::{CudaPath, api};

pub(super) const CAUSE: Cause = Cause {
    name: "spinning for the GPU",
    claim,
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

/// Spinning does not lengthen a wait, so the time by which the two runs differ is left to the causes about waits.
fn claim<'a>(_: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let spins = |entry: &LedgerEntry| entry.path == CudaPath::Sync && entry.cost == Cost::Driver;
    Claim::part_of(spins, |seconds| seconds.common_part(f64::INFINITY))
}

fn describe(time: &CauseTime) -> Description {
    let polls = time.share_on_stacks(|class| class.api.is_some_and(api::is_query)) > MAJORITY;
    let first = if polls { "synchronize instead of polling, after" } else { "call" };
    // The traced time of a kernel includes the time for which it gave way to another process.
    let unshared = time.inputs.gpu.filter(|gpu| TimeLostToOtherProcesses::of(time.inputs.ledger, 1.0, gpu).is_none());
    let mut evidence = Vec::from_iter(unshared.map(|gpu| Evidence::GpuWorkTime(gpu.busy_seconds())));
    evidence.push(Evidence::Observation(
        "Blocking sync frees the core and does not shorten the wait: that takes faster kernels.",
    ));
    Description {
        title: "The host spins on a core while it waits for the GPU".into(),
        places: time.places(),
        evidence,
        remedies: vec![Advice::by_hand(format!(
            "{first} `cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)`, and give events `cudaEventBlockingSync`"
        ))],
    }
}
