//! `managed-memory`: the host touches unified memory that is not in its page tables.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::finding::CountUnit;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ledger::{EntryDetail, LedgerEntry};
use crate::recording::PageFaultKind;

fn is_managed(entry: &LedgerEntry) -> bool {
    entry.detail == Some(EntryDetail::Fault(PageFaultKind::Managed))
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.select(is_managed);
    let in_any_fault = case.profile.seconds(|entry| matches!(entry.detail, Some(EntryDetail::Fault(_))));
    Some(
        case.take_inherent("managed-memory", "The host faults on managed memory", &claim, is_managed)?
            .counted(case.profile.growth.page_faults as f64 * claim.seconds / in_any_fault, CountUnit::Faults)
            .because("A migration from the GPU counts as a minor fault, so \"0 major faults\" does not rule it out.".to_owned())
            .because("GPU-side faults are not seen.".to_owned())
            .remedy("move the data in one go with `cudaMemPrefetchAsync` before the host reads it, or pin its place with `cudaMemAdvise`")
            .remedy("use `cudaMallocHost` and `cudaMemcpyAsync` for what goes back and forth"),
    )
}
