//! `library-loads`: the debugger stops the program several times for each `dlopen` and `dlclose`.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, late_attach};
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::UNLOADING_SHARE_OF_RELOADS;
use crate::recording::StackEndReason;

pub const ID: CauseId = CauseId("library-loads");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::LibraryLoad);
    // Where long stops for symbols are a finding, the few short ones are for smaller libraries and belong to it.
    if !unclaimed.stands_out(selected.seconds)
        && unclaimed.stands_out(unclaimed.stops(|reason| reason == StopReason::SymbolLoad).seconds)
    {
        return None;
    }
    let reloads = unclaimed.unloads_again(&selected);
    // The stack of a thread that is held in `dlclose` can end inside the loader, whose frame there needs a register.
    let is_cut_in_loader = |stack| {
        let class = unclaimed.stacks.get(stack);
        class.ends_in_loader && class.end != StackEndReason::Complete && unclaimed.stacks.calls(stack).len() == 1
    };
    let may_reload = unclaimed.fraction(&selected, |entry| entry.causing_stack().is_some_and(is_cut_in_loader))
        >= UNLOADING_SHARE_OF_RELOADS;
    let summary = match reloads || may_reload {
        true => "The debugger stops the program at each dlopen and dlclose",
        false => "The debugger stops the program for each library that it loads",
    };
    let finding = unclaimed.take_unusual_stops(ID, summary, &selected)?.with_evidence(Evidence::Observation(
        "It is held at the debugger's breakpoints in the dynamic loader, which no setting removes.",
    ));
    if reloads {
        return Some(finding.with_remedy("load each library once and keep it open"));
    }
    let finding = match may_reload {
        true => finding.with_remedy("if the program closes a library and loads it again, keep it open"),
        false => finding,
    };
    let finding = finding.with_remedy(late_attach::remedy(unclaimed, "once it has loaded its libraries"));
    Some(super::symbol_loading::skip_libraries(finding, unclaimed, super::symbol_loading::TO_SKIP_SYMBOLS))
}
