//! The stretches of a run in which some entries of its ledger lie.

use super::LedgerEntry;
use crate::analysis::thresholds::LONGEST_GAP_IN_A_STRETCH;
use crate::recording::Micros;

/// The first and the last moment of each stretch, in order of time.
pub struct CoveredTime(Vec<(Micros, Micros)>);

impl CoveredTime {
    pub fn of<'e>(entries: impl IntoIterator<Item = &'e LedgerEntry>) -> Self {
        let mut spans: Vec<_> = entries.into_iter().map(|entry| (entry.first_tick, entry.last_tick)).collect();
        spans.sort_unstable();
        let mut joined: Vec<(Micros, Micros)> = Vec::new();
        for (first, last) in spans {
            match joined.last_mut() {
                Some((_, end)) if first <= *end + LONGEST_GAP_IN_A_STRETCH => *end = last.max(*end),
                _ => joined.push((first, last)),
            }
        }
        Self(joined)
    }

    pub fn contains(&self, at: Micros) -> bool {
        let begun = self.0.partition_point(|&(first, _)| first <= at);
        self.0[..begun].last().is_some_and(|&(_, last)| at <= last)
    }
}
