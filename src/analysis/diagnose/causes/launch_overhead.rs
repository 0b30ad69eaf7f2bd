//! `launch-overhead`: each kernel launch costs more under the debugger.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::finding::CountUnit;
use crate::analysis::diagnose::unclaimed::SelectedEntries;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::diagnose::words;
use crate::analysis::ledger::{Cost, EntryDetail, LedgerEntry};
use crate::cuda::CudaPath;

pub const LAUNCH_LESS: &str = "launch less often: capture the loop in a CUDA graph, or fuse the kernels";
/// Without a backend to see, launches must take this many times as long as alone. Less is the noise between two runs.
const CLEAR_GROWTH: f64 = 2.0;

pub fn is_launch(entry: &LedgerEntry) -> bool {
    entry.path == CudaPath::Launch && entry.cost != Cost::Stopped
}

/// What the launches of a claim take alone. A cost that an earlier finding took is left out here too.
fn alone(case: &UnclaimedTime, claim: &SelectedEntries) -> Option<f64> {
    let has_heap = case.entries(claim).any(|entry| entry.cost == Cost::Allocator);
    case.alone(|entry| is_launch(entry) && (has_heap || entry.cost != Cost::Allocator))
}

/// Slow launches cost nothing while the GPU is the bottleneck: they only shorten the wait for it.
pub fn added_seconds(case: &UnclaimedTime, claim: &SelectedEntries) -> Option<f64> {
    Some((claim.seconds - alone(case, claim)?).min(case.comparison.added(|entry| entry.path != CudaPath::Setup)?))
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let backend = case.select(|entry| {
        is_launch(entry)
            && entry.detail != Some(EntryDetail::Contention)
            && case.is(entry, |reading| reading.in_backend)
    });
    let launches = case.select(is_launch);
    let (backend_share, alone) = (backend.seconds / launches.seconds, alone(case, &launches));
    let worked = launches.seconds * case.part(&launches, |entry| entry.cost != Cost::Queued);
    if !case.stands_out(backend.seconds) && alone.is_none_or(|alone| worked < CLEAR_GROWTH * alone) {
        return None;
    }
    let (claim, seconds) =
        added_seconds(case, &launches).map_or((&backend, backend.seconds), |added| (&launches, added));

    let helper = case.busiest_behind(Cost::Backend).filter(|&(_, share)| share >= 0.05);
    let summary = match (backend_share > 0.5, helper) {
        (true, Some(_)) => "Each kernel launch waits for the debugger's helper process",
        (true, None) => "Each kernel launch goes through the debugger's backend",
        (false, _) => "Kernel launches cost more under the debugger",
    };
    let helper = helper.map(|(name, share)| format!(", with {name} running for {} of that", words::percent(share)));
    let inside = format!(
        "{} of launch time is in the debugger's backend{}.",
        words::percent(backend_share),
        helper.unwrap_or_default()
    );
    let finding = case.take_part(claim, seconds, "launch-overhead", summary)?;
    let finding = if backend.switches > 0.0 { finding.counted(backend.switches, CountUnit::Waits) } else { finding };
    Some(
        finding
            .because((backend.seconds > 0.0).then_some(inside))
            .because(alone.map(|alone| format!("Alone they take {}.", words::seconds(alone))))
            .remedy(LAUNCH_LESS),
    )
}
