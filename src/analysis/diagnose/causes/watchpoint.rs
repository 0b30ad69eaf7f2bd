//! `watchpoint`: the debugger steps the program to watch a value, or a debug register watches hot data.

use crate::analysis::diagnose::breakpoint_costs::costs_by_hits;
use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::WATCHPOINT_ONE_PLACE_SHARE;
use crate::debugger::BreakpointKind;
use crate::recording::ObservedBreakpointKind;

pub const ID: CauseId = CauseId("watchpoint");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::Step);
    let leaf = |stack: crate::recording::StackId| unclaimed.stacks.recording.stacks[stack.index()].frames.last();
    let by_instruction =
        ranked(unclaimed.entries(&selected).filter_map(|entry| Some((leaf(entry.causing_stack()?)?, entry.seconds))));
    let is_at_one_place = by_instruction.iter().take(2).map(|(_, seconds)| seconds).sum::<f64>()
        > WATCHPOINT_ONE_PLACE_SHARE * selected.seconds;
    let lists_hardware = unclaimed.answers.lists(BreakpointKind::HardwareWatchpoint) == Some(true);
    let lists_software = unclaimed.answers.lists(BreakpointKind::SoftwareWatchpoint) == Some(true);
    let (summary, evidence) = match () {
        () if lists_software => ("The debugger steps through every instruction for a software watchpoint", None),
        () if lists_hardware => ("A hardware watchpoint keeps stopping the program", None),
        () if is_at_one_place => {
            ("A hardware watchpoint keeps stopping the program", Some("`hbreak` would look the same."))
        }
        () => (
            "The program traps all over its code, as for a software watchpoint",
            Some("`record` and a long `next` would look the same."),
        ),
    };
    let finding = unclaimed
        .take_stops(ID, summary, &selected)?
        .with_evidence(Evidence::Observation("It traps where the code has no breakpoint."));
    // A software watchpoint makes the debugger step, whatever other watchpoints there are.
    let kind = if lists_software {
        ObservedBreakpointKind::SoftwareWatchpoint
    } else {
        ObservedBreakpointKind::HardwareWatchpoint
    };
    let costs = costs_by_hits(unclaimed.observed(&[kind]), finding.seconds);
    let finding = finding
        .with_evidence(evidence.map(Evidence::Observation))
        .with_evidence(unclaimed.breakpoint_evidence(costs, BreakpointKind::Watchpoint));
    let finding = match lists_software || !(lists_hardware || is_at_one_place) {
        true => finding.with_remedy("watch an object of at most 8 bytes by its address, with `watch -l`, so that a debug register does the work"),
        false => finding,
    };
    Some(finding.with_remedy("`disable` the watchpoint, and `enable` it once the program is near the place"))
}
