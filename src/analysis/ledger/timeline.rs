//! The costs of a run over time.

use super::Cost;
use crate::analysis::thresholds::FEWEST_TICKS_IN_A_SLICE;
use std::ops::Range;

const SLICE_LIMIT: usize = 120;

#[derive(Debug)]
pub struct CostTimeline {
    /// The time that is covered, in seconds from the start of the run.
    pub stretch: Range<f64>,
    /// Slices of equal length, each with the seconds of every cost.
    pub slices: Vec<[f64; Cost::ALL.len()]>,
}

impl CostTimeline {
    pub(super) fn new(stretch: Range<f64>, interval: f64) -> Self {
        let ticks = ((stretch.end - stretch.start) / interval) as usize;
        Self { stretch, slices: vec![Default::default(); (ticks / FEWEST_TICKS_IN_A_SLICE).clamp(1, SLICE_LIMIT)] }
    }

    pub fn slice_length(&self) -> f64 {
        (self.stretch.end - self.stretch.start) / self.slices.len() as f64
    }

    /// Spreads the seconds evenly over `span`, which is not empty.
    pub(super) fn add(&mut self, span: &Range<f64>, cost: Cost, seconds: f64) {
        let [from, to] = [span.start, span.end].map(|at| (at - self.stretch.start) / self.slice_length());
        for (index, slice) in self.slices.iter_mut().enumerate().take(to as usize + 1).skip(from as usize) {
            slice[cost as usize] += seconds * (to.min(index as f64 + 1.0) - from.max(index as f64)) / (to - from);
        }
    }
}
