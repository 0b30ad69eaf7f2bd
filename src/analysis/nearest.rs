//! Finds the observation that is closest in time to a moment.

use crate::recording::Micros;

/// The value in `list` that is nearest to `at`, unless it is further away than `reach`. `list` must be in order of time.
pub fn nearest<T: Copy>(list: &[(Micros, T)], at: Micros, reach: Micros) -> Option<T> {
    let after = list.partition_point(|&(seen, _)| seen < at);
    let neighbours = &list[after.saturating_sub(1)..(after + 1).min(list.len())];
    let &(seen, value) = neighbours.iter().min_by_key(|(seen, _)| seen.distance(at))?;
    (seen.distance(at) <= reach).then_some(value)
}
