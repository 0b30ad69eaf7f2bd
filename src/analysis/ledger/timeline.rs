//! The costs of a run over time.

use super::Cost;
use super::entry::LedgerEntryKey;
use crate::analysis::thresholds::FEWEST_TICKS_IN_A_SLICE;
use rustc_hash::FxHashMap;
use std::ops::Range;

const SLICE_LIMIT: usize = 120;

#[derive(Debug)]
pub struct CostTimeline {
    /// The time that is covered, in seconds from the start of the run.
    pub stretch: Range<f64>,
    /// Slices of equal length, each with the seconds of every cost.
    pub slices: Vec<[f64; Cost::ALL.len()]>,
    /// For each slice, the seconds of each entry. It is empty unless the ledger was made for the HTML page.
    pub entries_by_slice: Vec<FxHashMap<LedgerEntryKey, f64>>,
}

/// How much a timeline keeps of each slice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimelineDetail {
    Costs,
    Stacks,
}

impl CostTimeline {
    pub(super) fn new(stretch: Range<f64>, interval: f64, detail: TimelineDetail) -> Self {
        let ticks = ((stretch.end - stretch.start) / interval) as usize;
        let count = (ticks / FEWEST_TICKS_IN_A_SLICE).clamp(1, SLICE_LIMIT);
        let entries_by_slice = vec![FxHashMap::default(); if detail == TimelineDetail::Stacks { count } else { 0 }];
        Self { stretch, slices: vec![Default::default(); count], entries_by_slice }
    }

    pub fn slice_length(&self) -> f64 {
        (self.stretch.end - self.stretch.start) / self.slices.len() as f64
    }

    /// Spreads the seconds evenly over `span`, which is not empty.
    pub(super) fn add(&mut self, span: &Range<f64>, key: LedgerEntryKey, seconds: f64) {
        let [from, to] = [span.start, span.end].map(|at| (at - self.stretch.start) / self.slice_length());
        for (index, slice) in self.slices.iter_mut().enumerate().take(to as usize + 1).skip(from as usize) {
            let part = seconds * (to.min(index as f64 + 1.0) - from.max(index as f64)) / (to - from);
            slice[key.cost as usize] += part;
            if let Some(entries) = self.entries_by_slice.get_mut(index) {
                *entries.entry(key).or_default() += part;
            }
        }
    }
}
