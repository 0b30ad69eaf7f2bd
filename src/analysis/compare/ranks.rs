//! The ranks of a parallel job, side by side. They wait for each other, so all take about equally long. The slow one is
//! that which spends most of this time on anything but waiting in MPI.

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;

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

pub struct RankComparison {
    /// By run.
    pub times: Vec<RankTime>,
    /// By index: the rank that works longest, and the median of the others.
    pub slowest: usize,
    pub typical: usize,
    pub verdict: RankVerdict,
    /// Most ranks wait for CPUs. One that yields its CPU in MPI then gives few stacks there, so those waits are left out.
    pub is_crowded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankVerdict {
    Alike,
    Outlier,
    /// Time without a stack may have been a wait in MPI.
    WithoutStacks,
    /// Fewer than two recordings are whole.
    CutShort,
}

/// `None` for time that is left out. A debugger that holds a rank keeps the others waiting, wherever that rank is.
fn is_work(entry: &LedgerEntry, readings: &ClassifiedStacks, is_crowded: bool) -> Option<bool> {
    let in_mpi = entry.stack.is_some_and(|stack| readings.get(stack).in_mpi);
    (!is_crowded || entry.cost != Cost::Queued).then_some(entry.cost == Cost::Stopped || !in_mpi)
}

impl RankComparison {
    /// `None` unless the runs are two or more different ranks.
    pub fn of(profiles: &[RunLedger], readings: &ClassifiedStacks) -> Option<Self> {
        let is_queued = |profile: &&RunLedger| profile.share(profile.cost(Cost::Queued)) >= SMALLEST_SHARE;
        let is_crowded = profiles.iter().filter(is_queued).count() * 2 > profiles.len();
        let time = |profile: &RunLedger| {
            let [working, in_mpi] = [true, false].map(|wanted| {
                let entries =
                    profile.watched_entries().filter(|entry| is_work(entry, readings, is_crowded) == Some(wanted));
                entries.fold(0.0, |sum, entry| sum + entry.seconds)
            });
            let is_whole = profile.run.end.is_some();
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
            return Some(Self { times, slowest, typical: slowest, verdict: RankVerdict::CutShort, is_crowded });
        };
        let (most, usual, profile) = (times[slowest].working, times[typical].working, &profiles[slowest]);
        let excess = most - usual - profile.cost(Cost::Unknown);
        let stands_out = most >= STANDS_OUT * usual
            && excess >= SMALLEST_SHARE * (most + times[slowest].in_mpi)
            && excess >= SMALLEST_EXCESS * profile.run.start.interval.seconds();
        let is_blind = profiles.iter().any(|profile| profile.share(profile.cost(Cost::Unknown)) >= SMALLEST_SHARE);
        let verdict = match () {
            () if stands_out => RankVerdict::Outlier,
            () if is_blind => RankVerdict::WithoutStacks,
            () => RankVerdict::Alike,
        };
        Some(Self { times, slowest, typical, verdict, is_crowded })
    }

    pub fn is_work(&self, entry: &LedgerEntry, readings: &ClassifiedStacks) -> bool {
        is_work(entry, readings, self.is_crowded) == Some(true)
    }

    /// By index.
    pub fn outlier(&self) -> Option<usize> {
        (self.verdict == RankVerdict::Outlier).then_some(self.slowest)
    }

    /// The run that a report explains.
    pub fn shown(&self) -> usize {
        self.outlier().unwrap_or(self.typical)
    }
}
