//! Finds the observation that is closest in time to a moment.

use super::thresholds::LARGEST_REACH_FACTOR;
use crate::recording::{Micros, Run};

/// Where a long run was recorded with fewer ticks, the observations lie further apart, and `reach` grows with that.
pub fn reach_at(run: &Run, at: Micros, reach: Micros) -> Micros {
    let factor = run.interval_at(at).interval.0.checked_div(run.start.interval.0).unwrap_or(1);
    Micros(reach.0 * factor.min(LARGEST_REACH_FACTOR))
}

/// The value in `list` that is nearest to `at`, unless it is further away than `reach`. `list` must be in order of time.
pub fn nearest<T: Copy>(list: &[(Micros, T)], at: Micros, reach: Micros) -> Option<T> {
    nearest_with_time(list, at, reach).map(|(_, value)| value)
}

pub fn nearest_with_time<T: Copy>(list: &[(Micros, T)], at: Micros, reach: Micros) -> Option<(Micros, T)> {
    let after = list.partition_point(|&(seen, _)| seen < at);
    let neighbours = &list[after.saturating_sub(1)..(after + 1).min(list.len())];
    let &(seen, value) = neighbours.iter().min_by_key(|(seen, _)| seen.distance(at))?;
    (seen.distance(at) <= reach).then_some((seen, value))
}
