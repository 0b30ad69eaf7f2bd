//! Finds the time that frequent stops cost while their thread is not held.
//!
//! A thread runs in the kernel on its way into and out of each stop. That shows as time in the program's own code, at the very
//! instruction where the thread is held. So the cause of the stops also claims the running time at those instructions, in both
//! runs. It claims no other code: if that is slower under the debugger, the difference stays in the rest.

use super::claim::Claim;
use super::inputs::DiagnosisInputs;
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryDetail};
use crate::analysis::stops::{Instruction, Stop, StopReason, StopSource, instructions};
use crate::analysis::thresholds::ORDINARY_STOPS;
use crate::cuda::CudaPath;
use crate::debugger::BreakpointKind;
use std::collections::BTreeSet;

/// The claims that follow from a cause's `claim`, which has got the entries `stops`.
pub(super) fn claims_around<'c>(
    stops: &[LedgerEntry],
    claim: &'c Claim,
    inputs: &'c DiagnosisInputs,
) -> Vec<Claim<'c>> {
    let stops: Vec<_> = stops.iter().filter(|entry| entry.cost == Cost::Stopped && entry.reason().is_some()).collect();
    if stops.is_empty() {
        return Vec::new();
    }
    let instruction = |stack| instructions(inputs.stacks, stack).next();
    // The program's own time at an instruction is known only from a run alone, and a few stops add less than its noise.
    let is_comparable =
        inputs.has_run_alone() && stops.iter().map(|entry| entry.switches).sum::<f64>() >= ORDINARY_STOPS;
    let held_at: BTreeSet<Instruction> =
        stops.iter().filter(|_| is_comparable).filter_map(|entry| instruction(entry.causing_stack())).collect();
    let is_claimed = |entry: &LedgerEntry, reason| {
        let stop = Stop { reason, source: StopSource::Inferred, stack: entry.stack };
        (claim.fits)(&LedgerEntry { cost: Cost::Stopped, detail: Some(LedgerEntryDetail::Stop(stop)), ..*entry })
    };
    let steps_everything = inputs.debugger.lists(BreakpointKind::SoftwareWatchpoint) == Some(true);
    let in_kernel = Claim::entries(move |entry| {
        is_runnable(entry)
            && match (entry.detail, instruction(entry.stack)) {
                (Some(LedgerEntryDetail::AtTrap(reason)), _) => is_claimed(entry, reason),
                (Some(LedgerEntryDetail::BetweenStops(StopReason::Step)), _) if steps_everything => {
                    is_claimed(entry, StopReason::Step)
                }
                (Some(LedgerEntryDetail::BetweenStops(reason)), None) => {
                    inputs.has_run_alone() && is_claimed(entry, reason)
                }
                (None | Some(LedgerEntryDetail::BetweenStops(_)), Some(at)) => held_at.contains(&at),
                _ => false,
            }
    });

    // A thread or a child works while the one that has started it is held, which then waits less for its end.
    let function = |stack| {
        let site = inputs.stacks.get(stack?).site.as_ref()?;
        Some((&site.function, site.source.as_ref().map(|source| &source.file)))
    };
    let starts = |entry: &&&LedgerEntry| matches!(entry.reason(), Some(StopReason::NewThread | StopReason::NewProcess));
    let starting: BTreeSet<_> = stops
        .iter()
        .filter(|_| is_comparable)
        .filter(starts)
        .filter_map(|entry| function(entry.causing_stack()))
        .collect();
    let is_wait_for_end = move |entry: &LedgerEntry| match function(entry.stack) {
        Some(function) => starting.contains(&function) && (entry.cost == Cost::Blocked || is_runnable(entry)),
        None => !starting.is_empty() && entry.detail == Some(LedgerEntryDetail::Join),
    };
    vec![in_kernel, Claim::where_added(is_wait_for_end, |added| added < 0.0)]
}

/// Launches and waits for the GPU have causes of their own.
fn is_runnable(entry: &LedgerEntry) -> bool {
    matches!(entry.cost, Cost::Own | Cost::Driver | Cost::Unknown | Cost::Queued)
        && !matches!(entry.path, CudaPath::Launch | CudaPath::Sync | CudaPath::Copy)
}
