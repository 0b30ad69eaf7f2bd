//! `longer-gpu-waits`: the GPU has the same work under the debugger, and yet the host waits longer for it.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::FINDING_SHARE;

pub(super) const CAUSE: Cause = Cause {
    name: "longer waits for the GPU",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(is_clearly_longer),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn claim<'a>(_: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    Claim::where_added(LedgerEntry::waits_in_driver, |added| added > 0.0)
}

/// Waiting for the GPU is no finding by itself.
fn is_clearly_longer(time: &CauseTime) -> bool {
    time.added().is_some_and(|added| added >= FINDING_SHARE * time.inputs.ledger.sampled())
}

fn describe(time: &CauseTime) -> Description {
    Description {
        title: "Waits for the GPU take longer under the debugger".into(),
        places: time.places_of_waits(),
        evidence: Vec::from_iter(time.inputs.gpu.map(|gpu| Evidence::GpuWorkTime(gpu.busy_seconds()))),
        remedies: vec![Advice::by_hand(
            "delete the breakpoints in kernels that you do not need, and wait for the GPU less often",
        )],
    }
}
