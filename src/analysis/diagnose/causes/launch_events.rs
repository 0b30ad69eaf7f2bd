//! `launch-events`: cuda-gdb is told of each kernel launch, or breaks at it.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::cuda_gdb::{BREAK_ON_LAUNCH, KERNEL_EVENTS, set_option};

pub const ID: CauseId = CauseId("launch-events");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let [breaks, reports] = [BREAK_ON_LAUNCH, KERNEL_EVENTS].map(|name| unclaimed.answers.is_cuda_option_on(name));
    if breaks == Some(false) && reports == Some(false) {
        return None;
    }
    // With break_on_launch the GPU stops at each kernel's entry, wherever the host has got to by then.
    let stops_at_entries = breaks.unwrap_or(unclaimed.answers.lists_any_breakpoint() == Some(false));
    let selected = unclaimed.stops(|reason| {
        reason == StopReason::LaunchEvent || (reason == StopReason::DeviceBreakpoint && stops_at_entries)
    });
    let settings = [(breaks, BREAK_ON_LAUNCH), (reports, KERNEL_EVENTS)];
    let (on, suspects): (Vec<_>, Vec<_>) =
        settings.into_iter().filter(|(is_set, _)| *is_set != Some(false)).partition(|(is_set, _)| is_set.is_some());
    let names: Vec<_> = if on.is_empty() { &suspects } else { &on }.iter().map(|(_, name)| *name).collect();
    let commands: Vec<_> = names.iter().map(|name| set_option(name, "none")).collect();
    let evidence =
        if on.is_empty() { Evidence::LaunchOptionsSuspected(names) } else { Evidence::LaunchOptionsOn(names) };
    let commands: Vec<_> = commands.iter().map(String::as_str).collect();
    let finding = unclaimed
        .take_stops(ID, "The debugger stops the program at each kernel launch", &selected)?
        .with_evidence(evidence);
    Some(finding.with_commands(&unclaimed.answers, &commands, "and a breakpoint in the one kernel that matters"))
}
