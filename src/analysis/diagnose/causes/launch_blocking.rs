//! `launch-blocking`: each launch waits for its kernel.

use super::launch_overhead::{added_seconds, is_launch};
use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::MAJORITY;
use crate::cuda::variables::LAUNCH_BLOCKING;
use crate::debugger::cuda_gdb;

pub const ID: CauseId = CauseId("launch-blocking");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let is_set_by_debugger = unclaimed.ledger.run.processes.iter().any(|process| process.blocks_launches);
    let is_set_by_program = unclaimed.ledger.variable(LAUNCH_BLOCKING) == Some("1");
    if is_set_by_debugger {
        // The wait is inside the backend, where nothing tells it from the ordinary cost of a launch.
        let selected = unclaimed.select(is_launch);
        let seconds = added_seconds(unclaimed, &selected).unwrap_or(selected.seconds);
        let finding =
            unclaimed.take_added(ID, "The debugger makes each launch wait for its kernel", &selected, seconds)?;
        let evidence =
            "It has turned launch blocking on in the driver. The seconds include its ordinary cost of a launch.";
        return Some(finding.with_evidence(Evidence::Observation(evidence)).with_commands(
            &unclaimed.answers,
            &[&cuda_gdb::set_option(cuda_gdb::LAUNCH_BLOCKING, "off")],
            "to let launches overlap",
        ));
    }
    let stacks = unclaimed.stacks;
    let waits = |entry: &LedgerEntry| {
        is_set_by_program
            && is_launch(entry)
            && entry.stack.map(|stack| stacks.get(stack)).is_some_and(|class| !class.in_backend && !class.in_allocator)
    };
    let selected = unclaimed.select(waits);
    // The host would wait as long for such kernels somewhere else. They get a finding of their own.
    let in_debug_builds = unclaimed.gpu.map_or(0.0, |gpu| gpu.kernel_seconds(|kernel| kernel.is_debug_build));
    if in_debug_builds > MAJORITY * selected.seconds {
        return None;
    }
    Some(
        unclaimed
            .take_inherent(ID, "Each launch waits for its kernel", &selected, waits)?
            .with_evidence(Evidence::LaunchesBlockedBy(LAUNCH_BLOCKING))
            .with_variable(LAUNCH_BLOCKING, "0", "to let the host work while kernels run"),
    )
}
