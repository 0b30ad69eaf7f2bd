//! `watchpoint`: the debugger steps the program to watch a value, or a debug register watches hot data.

use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::ledger::{Reason, ranked};

/// One store makes a hardware watchpoint's stops. Single steps are all over the code.
const ONE_PLACE: f64 = 0.6;

pub fn find(case: &mut Case) -> Option<Finding> {
    let claim = case.stops(|reason| reason == Reason::Step);
    let leaf = |stack: crate::recording::StackId| case.readings.recording.stacks[stack.index()].frames.last();
    let by_instruction = ranked(case.entries(&claim).filter_map(|entry| Some((leaf(entry.cause()?)?, entry.seconds))));
    let is_hardware =
        by_instruction.iter().take(2).map(|(_, seconds)| seconds).sum::<f64>() > ONE_PLACE * claim.seconds;
    let (summary, evidence, remedy) = match is_hardware {
        true => (
            "A hardware watchpoint keeps stopping the program",
            "It traps at the same instructions, with no breakpoint in the code; `hbreak` looks the same.".to_owned(),
            "`disable` the watchpoint, and `enable` it once the program is near the place",
        ),
        false => (
            "The debugger steps through every instruction, as for a software watchpoint",
            format!(
                "It traps at {} different instructions; `record` and a long `next` look the same.",
                by_instruction.len()
            ),
            "watch an object of at most 8 bytes by its address, with `watch -l`, so that a debug register does the work",
        ),
    };
    Some(
        case.take_stops("watchpoint", summary, &claim)?
            .because(evidence)
            .because(case.options.listed("watchpoint"))
            .remedy(remedy),
    )
}
