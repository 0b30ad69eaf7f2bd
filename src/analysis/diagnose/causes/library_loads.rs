//! `library-loads`: the debugger stops the program several times for each `dlopen` and `dlclose`.

use crate::analysis::diagnose::{CauseId, Evidence, Finding, UnclaimedTime};
use crate::analysis::stop_reasons::StopReason;

pub const ID: CauseId = CauseId("library-loads");

pub(super) fn find(unclaimed: &mut UnclaimedTime) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::LibraryLoad);
    // Where long stops for symbols are a finding, the few short ones are for smaller libraries and belong to it.
    if !unclaimed.stands_out(selected.seconds)
        && unclaimed.stands_out(unclaimed.stops(|reason| reason == StopReason::SymbolLoad).seconds)
    {
        return None;
    }
    let finding = unclaimed
        .take_unusual_stops(ID, "The debugger stops the program at each dlopen and dlclose", &selected)?
        .with_evidence(Evidence::Observation(
            "It is held at the debugger's breakpoints in the dynamic loader, which no setting removes.",
        ))
        .with_remedy("load each library once and keep it open");
    Some(super::symbol_loading::skip_libraries(finding, unclaimed))
}
