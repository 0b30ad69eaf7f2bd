//! `breakpoint-resetting`: after each library or module that is loaded, the debugger looks up every breakpoint again.

use crate::analysis::diagnose::BreakpointCost;
use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::recording::ObservedBreakpointKind;

pub const ID: CauseId = CauseId("breakpoint-resetting");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::BreakpointReset);
    let finding = unclaimed.take_unusual_stops(
        ID,
        "The debugger looks up each breakpoint again at each library load",
        &selected,
    )?;
    let all = unclaimed.observed(&[ObservedBreakpointKind::Breakpoint]);
    let costs = all.into_iter().map(|entry| BreakpointCost { breakpoint: entry.clone(), seconds: None });
    Some(
        finding
            .with_evidence(Evidence::Observation(
                "It searches the symbols of all libraries, for pending breakpoints too.",
            ))
            .with_evidence(Evidence::BreakpointCosts(costs.collect()))
            .with_remedy("set the breakpoints after the program has loaded its libraries, as after its imports"),
    )
}
