//! `autostep`: cuda-gdb single-steps every warp through some lines.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::recording::ObservedBreakpointKind;

pub const ID: CauseId = CauseId("autostep");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::Autostep);
    let finding = unclaimed.take_stops(ID, "`autostep` steps each warp through its lines", &selected)?;
    let costs = unclaimed.device_breakpoint_costs(ObservedBreakpointKind::Autostep, finding.seconds);
    Some(
        Finding { places: unclaimed.places_of(&costs), ..finding }
            .with_evidence((!costs.is_empty()).then_some(Evidence::BreakpointCosts(costs)))
            .with_remedy("find the faulting line with `compute-sanitizer`, which needs no stepping")
            .with_remedy("give `autostep` fewer lines, and launch fewer warps"),
    )
}
