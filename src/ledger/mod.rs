//! From samples to rows: every second of a run lands on one path and one cost. docs/reading-a-report.md defines them.

mod book;
mod calls;
mod cast;
mod cuda_api;
mod evidence;
mod filter;
mod frameworks;
mod kinds;
mod moment;
mod profile;
mod reading;
mod reasons;
mod sightings;
mod spans;
mod stage;
mod stops;
mod timeline;
mod zones;

pub use calls::{FunctionCall, without_arguments};
pub use evidence::RunObservations;
pub use filter::{ReportFilter, RunSelection};
pub use frameworks::{Framework, operator_label};
pub use kinds::{Cost, CudaPath};
pub use profile::{EntryDetail, LedgerEntry, RunLedger};
pub use reading::{ClassifiedStacks, StackClass};
pub use reasons::{DebuggerStop, StopReason};
pub use timeline::Timeline;
pub use zones::{CodeOwner, owner_of, path_in_system_headers};

/// Adds up seconds by key, and returns the largest sum first.
pub fn ranked<K: Ord>(items: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = std::collections::BTreeMap::new();
    for (key, seconds) in items {
        *sums.entry(key).or_insert(0.0) += seconds;
    }
    let mut sums: Vec<(K, f64)> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}

#[cfg(test)]
mod tests;
