//! `managed-memory`: the host touches unified memory that is not in its page tables.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ledger::LedgerEntryDetail;
use crate::recording::PageFaultKind;

pub(super) const CAUSE: Cause = Cause {
    name: "managed memory",
    claim: |_| Claim::entries(|entry| entry.detail == Some(LedgerEntryDetail::Fault(PageFaultKind::Managed))),
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count: |time| time.page_faults(),
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let migrations = time.inputs.gpu.and_then(|gpu| gpu.trace.migrations());
    let mut evidence = Vec::from_iter(time.time_alone());
    evidence.push(Evidence::Observation(
        "A migration from the GPU counts as a minor fault, so \"0 major faults\" does not rule it out.",
    ));
    evidence.push(migrations.map_or(Evidence::Observation("GPU-side faults are not seen."), Evidence::PageMigrations));
    let prefetch = "move the data in one go with `cudaMemPrefetchAsync` before the host reads it, or pin its place with \
                    `cudaMemAdvise`";
    Description {
        title: "The host faults on managed memory".into(),
        places: time.places(),
        evidence,
        remedies: vec![
            Advice::by_hand(prefetch),
            Advice::by_hand("use `cudaMallocHost` and `cudaMemcpyAsync` for what goes back and forth"),
        ],
    }
}
