//! `debugger-stops`: the debugger holds the program, and no reason shows.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::diagnose::words;
use crate::analysis::ledger::Cost;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.select(|entry| entry.cost == Cost::Stopped);
    let (summary, remedy) = match case.part(&claim, |entry| case.is(entry, |reading| reading.starts_cuda)) > 0.5 {
        true => (
            "The debugger holds the program while CUDA sets up",
            "rerun less often: this is paid once a run, whatever its length",
        ),
        false => (
            "The debugger holds the program, for a reason that does not show",
            "look for a breakpoint, watchpoint or signal at that place with `info breakpoints` and `info signals`",
        ),
    };
    let busy = case
        .busiest_behind(Cost::Stopped)
        .map(|(name, share)| format!("For {} of all held time {name} was running.", words::percent(share)));
    Some(case.take_unusual_stops("debugger-stops", summary, &claim)?.because(busy).remedy(remedy))
}
