//! The ranks of a parallel job, side by side. They wait for each other, so all take about equally long. The slow one is
//! that which spends most of this time on anything but waiting in MPI.

use crate::ledger::{Cost, Entry, Profile, Readings};

/// How many times the others' work makes a rank stand out, and the share of its run that the difference must be.
const STANDS_OUT: f64 = 1.25;
const SMALLEST_SHARE: f64 = 0.1;
/// In samples. Chance gives less.
const SMALLEST_EXCESS: f64 = 15.0;

#[derive(Clone, Copy, Debug)]
pub struct RankTime {
    pub rank: u32,
    pub working: f64,
    pub in_mpi: f64,
}

pub struct Ranks {
    /// By run.
    pub times: Vec<RankTime>,
    /// By index: the rank that works longest, and the median of the others.
    pub slowest: usize,
    pub typical: usize,
    pub has_outlier: bool,
}

/// A debugger that holds a rank keeps the others waiting, wherever that rank is.
pub fn is_work(entry: &Entry, readings: &Readings) -> bool {
    entry.cost == Cost::Stopped || !entry.stack.is_some_and(|stack| readings.get(stack).in_mpi)
}

impl Ranks {
    /// `None` unless the runs are two or more different ranks.
    pub fn of(profiles: &[Profile], readings: &Readings) -> Option<Self> {
        let time = |profile: &Profile| {
            let work = profile.watched_entries().filter(|entry| is_work(entry, readings));
            let working = work.fold(0.0, |sum, entry| sum + entry.seconds);
            Some(RankTime { rank: profile.run.start.rank?, working, in_mpi: (profile.watched() - working).max(0.0) })
        };
        let times: Vec<_> = profiles.iter().map(time).collect::<Option<_>>()?;
        if times.len() < 2 || !times.is_sorted_by(|a, b| a.rank < b.rank) {
            return None;
        }
        let mut order: Vec<_> = (0..times.len()).collect();
        order.sort_by(|&a, &b| times[a].working.total_cmp(&times[b].working));
        let (slowest, typical) = (order.pop()?, order[order.len() / 2]);
        let (most, usual, profile) = (times[slowest].working, times[typical].working, &profiles[slowest]);
        // Time without a stack may have been a wait in MPI.
        let excess = most - usual - profile.cost(Cost::Unknown);
        let has_outlier = most >= STANDS_OUT * usual
            && profile.share(excess) >= SMALLEST_SHARE
            && excess >= SMALLEST_EXCESS * profile.run.start.interval.seconds();
        Some(Self { times, slowest, typical, has_outlier })
    }

    /// The run that a report explains.
    pub fn shown(&self) -> usize {
        if self.has_outlier { self.slowest } else { self.typical }
    }
}
