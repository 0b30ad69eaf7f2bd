//! `watchpoint`: the debugger steps the program to watch a value, or a debug register watches hot data.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;

/// One store makes a hardware watchpoint's stops. Single steps are all over the code.
const ONE_PLACE: f64 = 0.6;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| reason == StopReason::Step);
    let leaf = |stack: crate::recording::StackId| case.readings.recording.stacks[stack.index()].frames.last();
    let by_instruction = ranked(case.entries(&claim).filter_map(|entry| Some((leaf(entry.cause()?)?, entry.seconds))));
    let is_at_one_place =
        by_instruction.iter().take(2).map(|(_, seconds)| seconds).sum::<f64>() > ONE_PLACE * claim.seconds;
    let lists_hardware = case.options.lists(BreakpointKind::HardwareWatchpoint) == Some(true);
    let lists_software = case.options.lists(BreakpointKind::SoftwareWatchpoint) == Some(true);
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
    let finding = case
        .take_stops("watchpoint", summary, &claim)?
        .because("It traps where the code has no breakpoint.".to_owned());
    let finding = finding.because(evidence.map(String::from)).because(case.listed(BreakpointKind::Watchpoint));
    let finding = match lists_software || !(lists_hardware || is_at_one_place) {
        true => finding.remedy("watch an object of at most 8 bytes by its address, with `watch -l`, so that a debug register does the work"),
        false => finding,
    };
    Some(finding.remedy("`disable` the watchpoint, and `enable` it once the program is near the place"))
}
