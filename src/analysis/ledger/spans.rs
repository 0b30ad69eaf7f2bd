//! How much of a run's time each tick stands for.

use crate::analysis::thresholds::{GAP_IN_INTERVALS, SHORTEST_GAP};
use crate::recording::{Micros, Run, Tick};
use std::ops::Range;

/// Each tick with the time that it stands for. That reaches halfway to the next tick on each side, but only half an
/// interval into a gap in which dbgprof did not run.
pub fn spans(run: &Run) -> impl Iterator<Item = (&Tick, Range<f64>)> {
    let ticks = &run.ticks;
    let reach = |from: Micros, to: Micros, share: f64| {
        let (length, interval) = (to - from, run.interval_at(from).interval.max(run.interval_at(to).interval));
        let gap = SHORTEST_GAP.max(Micros(interval.0.saturating_mul(GAP_IN_INTERVALS)));
        if length > gap { interval.seconds() / 2.0 } else { length.seconds() * share }
    };
    ticks.iter().enumerate().map(move |(index, tick)| {
        let before = index.checked_sub(1).map_or_else(
            || reach(if tick.at < run.start.delay { Micros(0) } else { run.start.delay }, tick.at, 1.0),
            |last| reach(ticks[last].at, tick.at, 0.5),
        );
        let after =
            ticks.get(index + 1).map_or_else(|| reach(tick.at, run.wall(), 1.0), |next| reach(tick.at, next.at, 0.5));
        (tick, tick.at.seconds() - before..tick.at.seconds() + after)
    })
}
