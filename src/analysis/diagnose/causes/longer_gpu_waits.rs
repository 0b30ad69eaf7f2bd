//! `longer-gpu-waits`: the GPU has the same work under the debugger, and yet the host waits longer for it.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::gpu::waits_in_driver;
use crate::analysis::ledger::LedgerEntry;
use crate::cuda::CudaPath;

pub const ID: CauseId = CauseId("longer-gpu-waits");

fn is_wait(entry: &LedgerEntry) -> bool {
    waits_in_driver(entry) && matches!(entry.path, CudaPath::Sync | CudaPath::Copy)
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let (gpu, selected, alone) = (unclaimed.gpu?, unclaimed.select(is_wait), unclaimed.alone(is_wait)?);
    // A wait that has only moved from a launch to a later call is no added time.
    let added = (selected.seconds - alone).min(unclaimed.comparison.added(waits_in_driver)?);
    if added <= 0.0 {
        return None;
    }
    Some(
        unclaimed
            .take_added(ID, "Waits for the GPU take longer under the debugger", &selected, added)?
            .with_evidence(Evidence::WaitsAndGpuWork {
                debugged: selected.seconds,
                alone,
                gpu_work: gpu.busy_seconds(),
            })
            .with_remedy("delete the breakpoints in kernels that you do not need, and wait for the GPU less often"),
    )
}
