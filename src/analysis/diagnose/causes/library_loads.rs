//! `library-loads`: the debugger stops the program several times for each `dlopen` and `dlclose`.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::stop_reasons::StopReason;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.stops(|reason| reason == StopReason::LibraryLoad);
    // The debugger reads the small libraries' symbols too, so a few short stops go with the long ones.
    if !case.stands_out(claim.seconds) && case.stands_out(case.stops(|reason| reason == StopReason::SymbolLoad).seconds)
    {
        return None;
    }
    let finding = case
        .take_unusual_stops("library-loads", "The debugger stops the program at each dlopen and dlclose", &claim)?
        .because("It is held at the debugger's breakpoints in the dynamic loader, which no setting removes.".to_owned())
        .remedy("load each library once and keep it open");
    Some(super::symbol_loading::skip_libraries(finding, case))
}
