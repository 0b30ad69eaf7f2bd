//! Compares the ranks of a parallel job. They wait for each other, so all take about equally long. The slow one is the
//! rank that spends the most time outside those waits.

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, RankLibrary};
use crate::analysis::thresholds::{OUTLIER_RANK_RATIO, OUTLIER_RANK_SAMPLES, OUTLIER_RANK_SHARE};
use crate::recording::{RunId, StackId, TracedKernel};

/// How one rank's seconds divide into work and waits for other ranks.
#[derive(Clone, Copy, Debug)]
pub struct RankWorkAndWaitTime {
    pub rank: u32,
    pub working: f64,
    pub waiting: f64,
    /// A rank whose recording stops short lacks some of its time, and is not compared.
    pub is_whole: bool,
}

pub struct RankComparison {
    pub times_by_run: Vec<RankWorkAndWaitTime>,
    /// The rank that works longest, and the median of the others.
    pub slowest: RunId,
    pub typical: RunId,
    pub verdict: RankVerdict,
    /// The library in which the ranks wait longest. `None` if no stack shows such a wait.
    pub library: Option<RankLibrary>,
    /// Most ranks wait for CPUs. One that yields its CPU in MPI then gives few stacks there, so those waits are left out.
    pub is_short_of_cpus: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankVerdict {
    Alike,
    Outlier,
    /// Time without a stack may have been a wait for other ranks.
    WithoutStacks,
    /// NCCL waits for other ranks in kernels of its own, and only a trace tells those from the program's.
    WithoutTrace,
    /// Fewer than two recordings are whole.
    CutShort,
}

/// `None` for time that is left out. A debugger that holds a rank keeps the others waiting, wherever that rank is.
fn is_work(entry: &LedgerEntry, stacks: &ClassifiedStacks, is_short_of_cpus: bool) -> Option<bool> {
    let waits = entry.stack.is_some_and(|stack| stacks.get(stack).rank_wait.is_some());
    (!is_short_of_cpus || entry.cost != Cost::Queued).then_some(entry.cost == Cost::Stopped || !waits)
}

fn time_of(ledger: &RunLedger, stacks: &ClassifiedStacks, is_short_of_cpus: bool) -> Option<RankWorkAndWaitTime> {
    let seconds = |wanted, fits: fn(&LedgerEntry) -> bool| {
        let entries = ledger.sampled_entries().filter(|entry| is_work(entry, stacks, is_short_of_cpus) == Some(wanted));
        entries.filter(|entry| fits(entry)).fold(0.0, |sum, entry| sum + entry.seconds)
    };
    let is_nccls = |kernel: &TracedKernel| kernel.name.as_ref().is_some_and(|name| name.starts_with("nccl"));
    let in_nccls_kernels = ledger.work.trace.map_or(0.0, |trace| trace.sum_of_kernels(is_nccls).time.seconds());
    // The host waits for those kernels only while it waits for the GPU.
    let waiting_on_gpu = in_nccls_kernels.min(seconds(true, LedgerEntry::waits_in_driver));
    Some(RankWorkAndWaitTime {
        rank: ledger.run.start.rank?,
        working: seconds(true, |_| true) - waiting_on_gpu,
        waiting: seconds(false, |_| true) + waiting_on_gpu,
        is_whole: ledger.run.end.is_some(),
    })
}

fn verdict_on(
    ledgers: &[RunLedger],
    stacks: &ClassifiedStacks,
    slowest: &RunLedger,
    [most, usual]: [RankWorkAndWaitTime; 2],
) -> RankVerdict {
    let excess = most.working - usual.working - slowest.cost(Cost::Unknown);
    let stands_out = most.working >= OUTLIER_RANK_RATIO * usual.working
        && excess >= OUTLIER_RANK_SHARE * (most.working + most.waiting)
        && excess >= OUTLIER_RANK_SAMPLES * slowest.longest_interval().seconds();
    let lacks_stacks = |ledger: &RunLedger| ledger.share(ledger.cost(Cost::Unknown)) >= OUTLIER_RANK_SHARE;
    let may_wait_in_kernels = |ledger: &RunLedger| {
        ledger.work.trace.is_none() && ledger.share(ledger.seconds(LedgerEntry::waits_in_driver)) >= OUTLIER_RANK_SHARE
    };
    let uses_nccl = || {
        let mut all = (0..stacks.recording.stacks.len()).map(StackId::from_index);
        all.any(|stack| stacks.calls(stack).iter().any(|call| call.rank_library() == Some(RankLibrary::Nccl)))
    };
    if stands_out {
        RankVerdict::Outlier
    } else if ledgers.iter().any(lacks_stacks) {
        RankVerdict::WithoutStacks
    } else if ledgers.iter().any(may_wait_in_kernels) && uses_nccl() {
        RankVerdict::WithoutTrace
    } else {
        RankVerdict::Alike
    }
}

impl RankComparison {
    /// `None` unless the runs are two or more different ranks.
    pub fn of(ledgers: &[RunLedger], stacks: &ClassifiedStacks) -> Option<Self> {
        let is_queued = |ledger: &&RunLedger| ledger.share(ledger.cost(Cost::Queued)) >= OUTLIER_RANK_SHARE;
        let is_short_of_cpus = ledgers.iter().filter(is_queued).count() * 2 > ledgers.len();
        let times_by_run: Vec<_> =
            ledgers.iter().map(|ledger| time_of(ledger, stacks, is_short_of_cpus)).collect::<Option<_>>()?;
        if times_by_run.len() < 2 || !times_by_run.is_sorted_by(|a, b| a.rank < b.rank) {
            return None;
        }
        let mut order: Vec<_> = (0..times_by_run.len()).filter(|&index| times_by_run[index].is_whole).collect();
        order.sort_by(|&a, &b| times_by_run[a].working.total_cmp(&times_by_run[b].working));
        let slowest = order.pop().unwrap_or(0);
        let typical = order.get(order.len() / 2).copied();
        let verdict = typical.map_or(RankVerdict::CutShort, |typical| {
            verdict_on(ledgers, stacks, &ledgers[slowest], [times_by_run[slowest], times_by_run[typical]])
        });
        let entries = ledgers.iter().flat_map(RunLedger::sampled_entries);
        let by_library = ranked(entries.filter_map(|entry| Some((stacks.get(entry.stack?).rank_wait?, entry.seconds))));
        Some(Self {
            times_by_run,
            slowest: RunId::from_index(slowest),
            typical: RunId::from_index(typical.unwrap_or(slowest)),
            verdict,
            library: by_library.first().map(|&(library, _)| library),
            is_short_of_cpus,
        })
    }

    pub fn is_work(&self, entry: &LedgerEntry, stacks: &ClassifiedStacks) -> bool {
        is_work(entry, stacks, self.is_short_of_cpus) == Some(true)
    }

    pub fn time(&self, run: RunId) -> RankWorkAndWaitTime {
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
