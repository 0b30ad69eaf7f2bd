//! `managed-memory`: the host touches unified memory that is not in its page tables.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, ObservedCountUnit};
use crate::analysis::ledger::{LedgerEntry, LedgerEntryDetail};
use crate::recording::PageFaultKind;

pub const ID: CauseId = CauseId("managed-memory");

fn is_managed(entry: &LedgerEntry) -> bool {
    entry.detail == Some(LedgerEntryDetail::Fault(PageFaultKind::Managed))
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(is_managed);
    let in_any_fault = unclaimed.ledger.seconds(|entry| matches!(entry.detail, Some(LedgerEntryDetail::Fault(_))));
    let migrations = unclaimed.gpu.and_then(|gpu| gpu.trace.migrations());
    Some(
        unclaimed.take_inherent(ID, "The host faults on managed memory", &selected, is_managed)?
            .with_count(unclaimed.ledger.growth.page_faults as f64 * selected.seconds / in_any_fault, ObservedCountUnit::Faults)
            .with_evidence(Evidence::Observation("A migration from the GPU counts as a minor fault, so \"0 major faults\" does not rule it out."))
            .with_evidence(migrations.map_or(Evidence::Observation("GPU-side faults are not seen."), Evidence::PageMigrations))
            .with_remedy("move the data in one go with `cudaMemPrefetchAsync` before the host reads it, or pin its place with `cudaMemAdvise`")
            .with_remedy("use `cudaMallocHost` and `cudaMemcpyAsync` for what goes back and forth"),
    )
}
