//! `page-migrations`: kernels stand still while the driver serves their faults on managed memory.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};

pub const ID: CauseId = CauseId("page-migrations");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let gpu = unclaimed.gpu?;
    let migrations = gpu.trace.migrations()?;
    let seconds = gpu.scaled(migrations.fault_time.seconds().min(gpu.host_waits));
    let finding = unclaimed
        .take_gpu_time(ID, "Kernels fault on managed memory", seconds, 0.0)?
        .with_evidence(Evidence::Observation(
            "The seconds are those in which a fault was being served. Faults that overlap count once.",
        ))
        .with_evidence(Evidence::PageMigrations(migrations));
    let prefetch = "move the data before the kernel needs it, with `cudaMemPrefetchAsync`";
    let advise = "keep the data in one place, with `cudaMemAdvise` and `cudaMemAdviseSetPreferredLocation`";
    let [first, second] = if migrations.thrashings > 0 { [advise, prefetch] } else { [prefetch, advise] };
    Some(finding.with_remedy(first).with_remedy(second))
}
