//! `spin-wait`: by default a synchronize spins on a whole core.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::cuda::CudaPath;

fn spins(entry: &LedgerEntry) -> bool {
    entry.path == CudaPath::Sync && entry.cost == Cost::Driver
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.select(spins);
    let polls =
        case.part(&claim, |entry| case.is(entry, |reading| reading.api.is_some_and(|api| api.contains("Query")))) > 0.5;
    let first = if polls { "synchronize instead of polling, after" } else { "call" };
    Some(
        case.take_inherent("spin-wait", "The host spins on a core while it waits for the GPU", &claim, spins)?
            .because(
                "Blocking sync frees the core and does not shorten the wait: that takes faster kernels.".to_owned(),
            )
            .remedy(format!(
                "{first} `cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)`, and give events `cudaEventBlockingSync`"
            )),
    )
}
