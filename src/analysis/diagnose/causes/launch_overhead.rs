//! `launch-overhead`: each kernel launch costs more under the debugger.

use crate::analysis::diagnose::{
    CauseId, EntriesLeftToDiagnose, Evidence, Finding, ObservedCountUnit, SelectedLedgerEntries,
};
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryDetail};
use crate::analysis::ranked;
use crate::analysis::thresholds::{CLEAR_LAUNCH_GROWTH, MAJORITY, SMALLEST_MENTIONED_SHARE};
use crate::cuda::CudaPath;

pub const ID: CauseId = CauseId("launch-overhead");

pub(super) const LAUNCH_LESS: &str = "launch less often: capture the loop in a CUDA graph, or fuse the kernels";

pub(super) fn is_launch(entry: &LedgerEntry) -> bool {
    entry.path == CudaPath::Launch && entry.cost != Cost::Stopped
}

/// The time of the launches in the run alone. If an earlier finding took the allocator's time, that is left out.
fn alone(unclaimed: &EntriesLeftToDiagnose, selected: &SelectedLedgerEntries) -> Option<f64> {
    let has_heap = unclaimed.entries(selected).any(|entry| entry.cost == Cost::Allocator);
    unclaimed.alone(|entry| is_launch(entry) && (has_heap || entry.cost != Cost::Allocator))
}

/// The time that the debugger added to the launches, but no more than it added to the whole run. While the GPU is the
/// bottleneck, slow launches only shorten the wait for it.
pub(super) fn added_seconds(unclaimed: &EntriesLeftToDiagnose, selected: &SelectedLedgerEntries) -> Option<f64> {
    Some(
        (selected.seconds - alone(unclaimed, selected)?)
            .min(unclaimed.comparison.added(|entry| entry.path != CudaPath::Setup)?),
    )
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let backend = unclaimed.select(|entry| {
        is_launch(entry)
            && entry.detail != Some(LedgerEntryDetail::Contention)
            && unclaimed.stack_fits(entry, |class| class.in_backend)
    });
    let launches = unclaimed.select(is_launch);
    let (backend_share, alone) = (backend.seconds / launches.seconds, alone(unclaimed, &launches));
    let worked = launches.seconds * unclaimed.fraction(&launches, |entry| entry.cost != Cost::Queued);
    if !unclaimed.stands_out(backend.seconds) && alone.is_none_or(|alone| worked < CLEAR_LAUNCH_GROWTH * alone) {
        return None;
    }
    let (selected, seconds) =
        added_seconds(unclaimed, &launches).map_or((&backend, backend.seconds), |added| (&launches, added));

    let helper = unclaimed.busiest_during(Cost::Backend).filter(|helper| helper.share >= SMALLEST_MENTIONED_SHARE);
    let summary = match (backend_share > MAJORITY, &helper) {
        (true, Some(_)) => "Each kernel launch waits for the debugger's helper process",
        (true, None) => "Each kernel launch goes through the debugger's backend",
        (false, _) => "Kernel launches cost more under the debugger",
    };
    let inside = Evidence::LaunchTimeInBackend { share: backend_share, helper };
    let finding = unclaimed.take_added(ID, summary, selected, seconds)?;
    let finding =
        if backend.switches > 0.0 { finding.with_count(backend.switches, ObservedCountUnit::Waits) } else { finding };
    let named: f64 = finding
        .places
        .iter()
        .filter(|place| place.kernel.is_some() || place.operator.is_some())
        .map(|place| place.seconds)
        .sum();
    let traced_names = most_launched(unclaimed).filter(|_| named < MAJORITY * finding.seconds);
    Some(
        finding
            .with_evidence(traced_names)
            .with_evidence((backend.seconds > 0.0).then_some(inside))
            .with_evidence(alone.map(Evidence::LaunchTimeAlone))
            .with_remedy(LAUNCH_LESS),
    )
}

/// The trace names the kernels that the stacks do not, such as those that are launched through the driver's API.
fn most_launched(unclaimed: &EntriesLeftToDiagnose) -> Option<Evidence> {
    const NAMED_LIMIT: usize = 3;
    let trace = unclaimed.gpu?.trace;
    let all = trace.sum_of_kernels(|_| true).launches as f64;
    let shares = trace.kernels.iter().filter_map(|kernel| {
        Some((unclaimed.stacks.kernel_name(kernel.name.as_deref()?).short.clone(), kernel.launches as f64 / all))
    });
    Some(ranked(shares).into_iter().take(NAMED_LIMIT).collect::<Vec<_>>())
        .filter(|most| !most.is_empty())
        .map(Evidence::MostLaunched)
}
