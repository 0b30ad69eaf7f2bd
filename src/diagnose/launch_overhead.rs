//! `launch-overhead`: each kernel launch costs more under the debugger.

use super::case::{Busy, Case};
use super::{Finding, words};
use crate::ledger::{Cost, Entry, Path};

/// Without a backend to see, launches must take this many times as long as alone. Less is the noise between two runs.
const CLEAR_GROWTH: f64 = 2.0;

fn is_launch(entry: &Entry) -> bool {
    entry.path == Path::Launch && !matches!(entry.cost, Cost::Observer | Cost::Stopped)
}

pub fn find(case: &mut Case) -> Option<Finding> {
    let in_backend = |entry: &Entry| is_launch(entry) && case.reading(entry).is_some_and(|reading| reading.in_backend);
    let backend = case.select(|entry| in_backend(entry) && entry.cost != Cost::Queued);
    let (claim, seconds, alone) = match case.comparison.added() {
        None => (case.select(|entry| in_backend(entry) && entry.cost != Cost::Queued), backend.seconds, None),
        Some(added_in_all) => {
            let claim = case.select(is_launch);
            // What an earlier finding took from the debugged run must not be taken off twice.
            let is_left = |cost| case.entries(&claim).any(|entry| entry.cost == cost);
            let alone =
                case.alone(|entry| is_launch(entry) && (entry.cost != Cost::Allocator || is_left(Cost::Allocator)))?;
            let worked = claim.seconds * case.part(&claim, |entry| entry.cost != Cost::Queued);
            if !case.stands_out(backend.seconds) && worked < CLEAR_GROWTH * alone {
                return None;
            }
            // Slow launches cost nothing while the GPU is the bottleneck: they only shorten the wait for it.
            let seconds = (claim.seconds - alone).min(added_in_all);
            (claim, seconds, Some(alone))
        }
    };
    let backend_share = backend.seconds / claim.seconds;
    let helper = case.busiest_behind(Cost::Backend).filter(|busy| busy.share >= 0.05);
    let summary = match (backend_share > 0.5, &helper) {
        (true, Some(_)) => "Each kernel launch waits for the debugger's helper process",
        (true, None) => "Each kernel launch goes through the debugger's backend",
        (false, _) => "Kernel launches cost more under the debugger",
    };
    let inside = format!("{} of launch time is inside the debugger's backend", words::percent(backend_share));
    let inside = match helper {
        Some(Busy { name, share, .. }) => {
            format!("{inside}, with {name} running for {} of that.", words::percent(share))
        }
        None => format!("{inside}."),
    };
    Some(
        case.take(&claim, "launch-overhead", seconds, summary)?
            .because((backend.seconds > 0.0).then_some(inside))
            .because(alone.map(|alone| format!("Alone the launches take {}.", words::seconds(alone))))
            .remedy("launch less often: capture the loop in a CUDA graph, or fuse the kernels"),
    )
}
