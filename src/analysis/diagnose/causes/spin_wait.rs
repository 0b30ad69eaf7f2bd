//! `spin-wait`: by default a call that waits for the GPU keeps a whole CPU core busy.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::cuda::{CudaPath, api};

pub const ID: CauseId = CauseId("spin-wait");

fn spins(entry: &LedgerEntry) -> bool {
    entry.path == CudaPath::Sync && entry.cost == Cost::Driver
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(spins);
    let polls = unclaimed
        .is_mostly(&selected, |entry| unclaimed.stack_fits(entry, |class| class.api.is_some_and(api::is_query)));
    let first = if polls { "synchronize instead of polling, after" } else { "call" };
    Some(
        unclaimed
            .take_inherent(ID, "The host spins on a core while it waits for the GPU", &selected, spins)?
            .with_evidence(unclaimed.gpu.map(|gpu| Evidence::GpuWorkTime(gpu.busy_seconds())))
            .with_evidence(Evidence::Observation(
                "Blocking sync frees the core and does not shorten the wait: that takes faster kernels.",
            ))
            .with_remedy(format!(
                "{first} `cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)`, and give events `cudaEventBlockingSync`"
            )),
    )
}
