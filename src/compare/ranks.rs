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
    /// One whose recording stops short has lost time, and is not compared.
    pub is_whole: bool,
}

pub struct Ranks {
    /// By run.
    pub times: Vec<RankTime>,
    /// By index: the rank that works longest, and the median of the others.
    pub slowest: usize,
    pub typical: usize,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Alike,
    Outlier,
    /// Time without a stack may have been a wait in MPI.
    WithoutStacks,
    /// Fewer than two recordings are whole.
    CutShort,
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
            let (in_mpi, is_whole) = ((profile.watched() - working).max(0.0), profile.run.end.is_some());
            Some(RankTime { rank: profile.run.start.rank?, working, in_mpi, is_whole })
        };
        let times: Vec<_> = profiles.iter().map(time).collect::<Option<_>>()?;
        if times.len() < 2 || !times.is_sorted_by(|a, b| a.rank < b.rank) {
            return None;
        }
        let mut order: Vec<_> = (0..times.len()).filter(|&index| times[index].is_whole).collect();
        order.sort_by(|&a, &b| times[a].working.total_cmp(&times[b].working));
        let slowest = order.pop().unwrap_or(0);
        let Some(&typical) = order.get(order.len() / 2) else {
            return Some(Self { times, slowest, typical: slowest, standing: Standing::CutShort });
        };
        let (most, usual, profile) = (times[slowest].working, times[typical].working, &profiles[slowest]);
        let excess = most - usual - profile.cost(Cost::Unknown);
        let stands_out = most >= STANDS_OUT * usual
            && profile.share(excess) >= SMALLEST_SHARE
            && excess >= SMALLEST_EXCESS * profile.run.start.interval.seconds();
        let is_blind = profiles.iter().any(|profile| profile.share(profile.cost(Cost::Unknown)) >= SMALLEST_SHARE);
        let standing = match () {
            () if stands_out => Standing::Outlier,
            () if is_blind => Standing::WithoutStacks,
            () => Standing::Alike,
        };
        Some(Self { times, slowest, typical, standing })
    }

    /// By index.
    pub fn outlier(&self) -> Option<usize> {
        (self.standing == Standing::Outlier).then_some(self.slowest)
    }

    /// The run that a report explains.
    pub fn shown(&self) -> usize {
        self.outlier().unwrap_or(self.typical)
    }
}
