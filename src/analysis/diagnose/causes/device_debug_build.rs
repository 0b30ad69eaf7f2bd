//! `device-debug-build`: kernels that were built with `-G` are not optimized, and the host waits for them.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::gpu::TimeLostToOtherProcesses;
use crate::analysis::ledger::LedgerEntry;
use crate::recording::TracedKernel;

pub(super) const CAUSE: Cause = Cause {
    name: "kernels built with -G",
    claim,
    finding: Some(FindingParts { rule: FindingRule::LeadsIfLargest, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn has_flag(kernel: &TracedKernel) -> bool {
    kernel.is_debug_build
}

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let Some(gpu) = inputs.gpu else { return Claim::nothing() };
    // A kernel's time includes its page faults, and the turns of other processes in the middle of it.
    let own_work =
        TimeLostToOtherProcesses::of(inputs.ledger, 1.0, &gpu).map_or(gpu.busy_seconds(), |lost| lost.own_work);
    let faults = gpu.scaled(gpu.trace.migrations().unwrap_or_default().fault_time.seconds());
    let share = gpu.kernel_seconds(has_flag) / gpu.busy_seconds().max(f64::MIN_POSITIVE);
    // The trace does not say whose faults they were, so the other kernels are taken to have had them first.
    let seconds = (share * own_work.min(gpu.scaled(gpu.host_waits))).min(own_work - faults);
    Claim::part_of(LedgerEntry::waits_in_driver, move |waits| waits.common_part(seconds))
}

fn describe(time: &CauseTime) -> Description {
    Description {
        title: "The host waits for kernels that were built with -G".into(),
        places: time.places_in_kernels(has_flag),
        evidence: vec![
            Evidence::Observation(
                "-G turns off optimization. The debugger is not to blame: they take this long without it.",
            ),
            Evidence::Observation("dbgprof has not measured how fast they are without -G."),
        ],
        remedies: vec![
            Advice::by_hand(
                "build with `-lineinfo` in place of `-G`: lines and breakpoints stay, most variables do not",
            ),
            Advice::by_hand("give `-G` only to the file with the kernel that you debug"),
        ],
    }
}
