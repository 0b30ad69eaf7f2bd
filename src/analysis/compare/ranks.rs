//! Compares the ranks of a parallel job. They wait for each other, so all take about equally long. The slow one is the
//! rank that spends the most time outside MPI.

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{OUTLIER_RANK_RATIO, OUTLIER_RANK_SAMPLES, OUTLIER_RANK_SHARE};
use crate::recording::RunId;

/// How one rank's seconds divide into work and waits in MPI.
#[derive(Clone, Copy, Debug)]
pub struct RankWorkAndMpiTime {
    pub rank: u32,
    pub working: f64,
    pub in_mpi: f64,
    /// A rank whose recording stops short lacks some of its time, and is not compared.
    pub is_whole: bool,
}

pub struct RankComparison {
    pub times_by_run: Vec<RankWorkAndMpiTime>,
    /// The rank that works longest, and the median of the others.
    pub slowest: RunId,
    pub typical: RunId,
    pub verdict: RankVerdict,
    /// Most ranks wait for CPUs. One that yields its CPU in MPI then gives few stacks there, so those waits are left out.
    pub is_short_of_cpus: bool,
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
fn is_work(entry: &LedgerEntry, stacks: &ClassifiedStacks, is_short_of_cpus: bool) -> Option<bool> {
    let in_mpi = entry.stack.is_some_and(|stack| stacks.get(stack).in_mpi);
    (!is_short_of_cpus || entry.cost != Cost::Queued).then_some(entry.cost == Cost::Stopped || !in_mpi)
}

impl RankComparison {
    /// `None` unless the runs are two or more different ranks.
    pub fn of(ledgers: &[RunLedger], stacks: &ClassifiedStacks) -> Option<Self> {
        let is_queued = |ledger: &&RunLedger| ledger.share(ledger.cost(Cost::Queued)) >= OUTLIER_RANK_SHARE;
        let is_short_of_cpus = ledgers.iter().filter(is_queued).count() * 2 > ledgers.len();
        let time = |ledger: &RunLedger| {
            let [working, in_mpi] = [true, false].map(|wanted| {
                let entries =
                    ledger.sampled_entries().filter(|entry| is_work(entry, stacks, is_short_of_cpus) == Some(wanted));
                entries.fold(0.0, |sum, entry| sum + entry.seconds)
            });
            let is_whole = ledger.run.end.is_some();
            Some(RankWorkAndMpiTime { rank: ledger.run.start.rank?, working, in_mpi, is_whole })
        };
        let times_by_run: Vec<_> = ledgers.iter().map(time).collect::<Option<_>>()?;
        if times_by_run.len() < 2 || !times_by_run.is_sorted_by(|a, b| a.rank < b.rank) {
            return None;
        }
        let mut order: Vec<_> = (0..times_by_run.len()).filter(|&index| times_by_run[index].is_whole).collect();
        order.sort_by(|&a, &b| times_by_run[a].working.total_cmp(&times_by_run[b].working));
        let slowest = order.pop().unwrap_or(0);
        let Some(&typical) = order.get(order.len() / 2) else {
            let slowest = RunId::from_index(slowest);
            return Some(Self {
                times_by_run,
                slowest,
                typical: slowest,
                verdict: RankVerdict::CutShort,
                is_short_of_cpus,
            });
        };
        let (most, usual, ledger) = (times_by_run[slowest].working, times_by_run[typical].working, &ledgers[slowest]);
        let excess = most - usual - ledger.cost(Cost::Unknown);
        let stands_out = most >= OUTLIER_RANK_RATIO * usual
            && excess >= OUTLIER_RANK_SHARE * (most + times_by_run[slowest].in_mpi)
            && excess >= OUTLIER_RANK_SAMPLES * ledger.longest_interval().seconds();
        let lacks_stacks = ledgers.iter().any(|ledger| ledger.share(ledger.cost(Cost::Unknown)) >= OUTLIER_RANK_SHARE);
        let verdict = match () {
            () if stands_out => RankVerdict::Outlier,
            () if lacks_stacks => RankVerdict::WithoutStacks,
            () => RankVerdict::Alike,
        };
        let [slowest, typical] = [slowest, typical].map(RunId::from_index);
        Some(Self { times_by_run, slowest, typical, verdict, is_short_of_cpus })
    }

    pub fn is_work(&self, entry: &LedgerEntry, stacks: &ClassifiedStacks) -> bool {
        is_work(entry, stacks, self.is_short_of_cpus) == Some(true)
    }

    pub fn time(&self, run: RunId) -> RankWorkAndMpiTime {
        self.times_by_run[run.index()]
    }

    pub fn outlier(&self) -> Option<RunId> {
        (self.verdict == RankVerdict::Outlier).then_some(self.slowest)
    }

    /// The run that a report explains.
    pub fn shown(&self) -> RunId {
        self.outlier().unwrap_or(self.typical)
    }
}
