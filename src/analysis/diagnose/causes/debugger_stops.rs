//! `debugger-stops`: the debugger holds the program, and no reason shows.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::Cost;

pub const ID: CauseId = CauseId("debugger-stops");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(|entry| entry.cost == Cost::Stopped);
    let (summary, remedy) =
        match unclaimed.is_mostly(&selected, |entry| unclaimed.stack_fits(entry, |class| class.starts_cuda)) {
            true => (
                "The debugger holds the program while CUDA sets up",
                "rerun less often: this is paid once a run, whatever its length",
            ),
            false => (
                "The debugger holds the program, for a reason that does not show",
                "look for a breakpoint, watchpoint or signal at that place with `info breakpoints` and `info signals`",
            ),
        };
    let busy = unclaimed.busiest_during(Cost::Stopped).map(Evidence::RanWhileProgramWasHeld);
    Some(unclaimed.take_unusual_stops(ID, summary, &selected)?.with_evidence(busy).with_remedy(remedy))
}
