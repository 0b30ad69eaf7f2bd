//! `device-breakpoint`: a breakpoint in a kernel is hit again and again, as with a condition or an ignore count.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::BreakpointKind;
use crate::recording::ObservedBreakpointKind;

pub const ID: CauseId = CauseId("device-breakpoint");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.stops(|reason| reason == StopReason::DeviceBreakpoint);
    let finding = unclaimed.take_stops(ID, "A breakpoint in a kernel keeps stopping the GPU", &selected)?;
    let costs = unclaimed.device_breakpoint_costs(ObservedBreakpointKind::Breakpoint, finding.seconds);
    // Launches are asynchronous, so the host waits in some later call, which is not the place to look at.
    let finding = super::breakpoint::with_remedies(Finding { places: unclaimed.places_of(&costs), ..finding }, &costs);
    Some(
        finding
            .with_evidence(Evidence::Observation(
                "The GPU stops whenever the breakpoint is reached, and longer if many warps reach it.",
            ))
            .with_evidence(unclaimed.breakpoint_evidence(costs, BreakpointKind::Breakpoint)),
    )
}
