//! `launch-blocking`: each launch waits for its kernel.

use super::launch_overhead::{added_seconds, is_launch};
use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ledger::LedgerEntry;

const VARIABLE: &str = "CUDA_LAUNCH_BLOCKING";

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let is_debuggers = case.profile.run.processes.iter().any(|process| process.blocks_launches);
    let is_programs = case.profile.variable(VARIABLE) == Some("1");
    if is_debuggers {
        // The wait is inside the backend, where nothing tells it from the ordinary cost of a launch.
        let claim = case.select(is_launch);
        let seconds = added_seconds(case, &claim).unwrap_or(claim.seconds);
        let finding =
            case.take_part(&claim, seconds, "launch-blocking", "The debugger makes each launch wait for its kernel")?;
        let evidence =
            "It has turned launch blocking on in the driver. The seconds include its ordinary cost of a launch.";
        return Some(finding.because(evidence.to_owned()).setting(
            &case.options,
            &["set cuda launch_blocking off"],
            "to let launches overlap",
        ));
    }
    let readings = case.readings;
    let waits = |entry: &LedgerEntry| {
        is_programs
            && is_launch(entry)
            && entry.stack.map(|stack| readings.get(stack)).is_some_and(|at| !at.in_backend && !at.in_allocator)
    };
    let claim = case.select(waits);
    Some(
        case.take_inherent("launch-blocking", "Each launch waits for its kernel", &claim, waits)?
            .because(format!("{VARIABLE}=1 is set, so the kernels' own time is in these seconds."))
            .variable(VARIABLE, "0", "to let the host work while kernels run"),
    )
}
