//! `gpu-sharing`: the program's kernels wait while another process has the GPU.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::gpu::TimeLostToOtherProcesses;

pub const ID: CauseId = CauseId("gpu-sharing");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let gpu = unclaimed.gpu?;
    let lost = TimeLostToOtherProcesses::of(unclaimed.ledger, 1.0, &gpu)?;
    let alone =
        unclaimed.comparison.baseline.and_then(|alone| TimeLostToOtherProcesses::of(alone.ledger, alone.scale, &gpu));
    let added = (lost.seconds - alone.map_or(0.0, |alone| alone.seconds)).max(0.0);
    Some(
        unclaimed
            .take_gpu_time(ID, "The program waits while another process has the GPU", lost.seconds, added)?
            .with_evidence(Evidence::SharedGpu(lost))
            .with_remedy("use a GPU that is free: `nvidia-smi` shows which, and `CUDA_VISIBLE_DEVICES` chooses it")
            .with_remedy("wait for the GPU less often, since each wait can last until the other process gives way"),
    )
}
