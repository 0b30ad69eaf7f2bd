//! `launch-events`: cuda-gdb is told of each kernel launch, or breaks at it.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let [breaks, reports] = ["break_on_launch", "kernel_events"].map(|name| case.options.is_cuda_option_on(name));
    if breaks == Some(false) && reports == Some(false) {
        return None;
    }
    // With break_on_launch the GPU stops at each kernel's entry, wherever the host has got to by then.
    let claim = case.stops(|reason| {
        reason == StopReason::LaunchEvent || (reason == StopReason::DeviceBreakpoint && breaks == Some(true))
    });
    let settings = [(breaks, "break_on_launch"), (reports, "kernel_events")];
    let (on, suspects): (Vec<_>, Vec<_>) =
        settings.into_iter().filter(|(is_set, _)| *is_set != Some(false)).partition(|(is_set, _)| is_set.is_some());
    let names: Vec<_> = if on.is_empty() { &suspects } else { &on }.iter().map(|(_, name)| *name).collect();
    let evidence = match on.is_empty() {
        true => format!("It is held inside the launch, as with {}.", names.join(" or ")),
        false => format!("This session has {} on.", names.join(" and ")),
    };
    let commands: Vec<_> = names.iter().map(|name| format!("set cuda {name} none")).collect();
    let commands: Vec<_> = commands.iter().map(String::as_str).collect();
    let finding = case
        .take_stops("launch-events", "The debugger stops the program at each kernel launch", &claim)?
        .because(evidence);
    Some(finding.setting(&case.options, &commands, "and a breakpoint in the one kernel that matters"))
}
