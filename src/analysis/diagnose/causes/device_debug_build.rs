//! `device-debug-build`: kernels that were built with `-G` are not optimized, and the host waits for them.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::gpu::TimeLostToOtherProcesses;
use crate::recording::TracedKernel;

pub const ID: CauseId = CauseId("device-debug-build");

fn has_flag(kernel: &TracedKernel) -> bool {
    kernel.is_debug_build
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let gpu = unclaimed.gpu?;
    // A kernel's time includes its page faults, and the turns of other processes in the middle of it.
    let own_work =
        TimeLostToOtherProcesses::of(unclaimed.ledger, 1.0, &gpu).map_or(gpu.busy_seconds(), |lost| lost.own_work);
    let faults = gpu.scaled(gpu.trace.migrations().unwrap_or_default().fault_time.seconds());
    let share = gpu.kernel_seconds(has_flag) / gpu.busy_seconds().max(f64::MIN_POSITIVE);
    // The trace does not say whose faults they were, so the other kernels are taken to have had them first.
    let seconds = (share * own_work.min(gpu.scaled(gpu.host_waits))).min(own_work - faults).max(0.0);
    Some(
        unclaimed
            .take_gpu_time(ID, "The host waits for kernels that were built with -G", seconds, 0.0)?
            .in_kernels(unclaimed, has_flag)
            .with_evidence(Evidence::Observation(
                "-G turns off optimization. The debugger is not to blame: they take this long without it.",
            ))
            .with_evidence(Evidence::Observation("dbgprof has not measured how fast they are without -G."))
            .with_remedy("build with `-lineinfo` in place of `-G`: lines and breakpoints stay, most variables do not")
            .with_remedy("give `-G` only to the file with the kernel that you debug"),
    )
}
