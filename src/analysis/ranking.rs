//! Sums of seconds, in order of size.

use std::collections::BTreeMap;

/// Adds up the seconds of each key, and returns the largest sum first. Equal sums are in the order of their keys.
pub fn ranked<K: Ord>(items: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut sums = BTreeMap::new();
    for (key, seconds) in items {
        *sums.entry(key).or_insert(0.0) += seconds;
    }
    let mut sums: Vec<(K, f64)> = sums.into_iter().collect();
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    sums
}
