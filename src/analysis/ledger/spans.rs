//! How much of a run's time each tick stands for.

use crate::recording::{Micros, Run, Tick};
use std::ops::Range;

/// A longer time between two ticks is one in which dbgprof did not run, unless the rate is that low.
const SHORTEST_GAP: Micros = Micros(50_000);
const GAP_IN_INTERVALS: u64 = 10;

/// Each tick with its seconds: those up to halfway to its neighbours, or half an interval beside a gap.
pub fn spans(run: &Run) -> impl Iterator<Item = (&Tick, Range<f64>)> {
    let (ticks, interval) = (&run.ticks, run.start.interval);
    let gap = SHORTEST_GAP.max(Micros(interval.0.saturating_mul(GAP_IN_INTERVALS)));
    let reach = move |length: Micros, share: f64| {
        if length > gap { interval.seconds() / 2.0 } else { length.seconds() * share }
    };
    ticks.iter().enumerate().map(move |(index, tick)| {
        let before = index.checked_sub(1).map_or_else(
            || reach(if tick.at < run.start.delay { tick.at } else { tick.at - run.start.delay }, 1.0),
            |last| reach(tick.at - ticks[last].at, 0.5),
        );
        let after =
            ticks.get(index + 1).map_or_else(|| reach(run.wall() - tick.at, 1.0), |next| reach(next.at - tick.at, 0.5));
        (tick, tick.at.seconds() - before..tick.at.seconds() + after)
    })
}
