//! Finds out why one rank of a parallel job works longer than the others.

use super::compare::{ComparedRunIds, RankComparison};
use super::diagnose::{CauseId, Finding, diagnose};
use super::ledger::{Cost, RunLedger};
use super::ranked;
use super::stacks::ClassifiedStacks;
use super::thresholds::{MAJORITY, SECOND_DIFFERENCE_SHARE};
use crate::cpp_names::shorten;
use crate::cuda::CudaPath;

pub struct JobAnalysis {
    pub ranks: RankComparison,
    /// `None` if no rank stands out.
    pub outlier_reason: Option<SlowestRankReason>,
}

/// Why the slowest rank works longer than a typical one.
pub enum SlowestRankReason {
    /// One of its findings holds most of the difference. `extra_seconds` is its size beyond that on a typical rank.
    Finding { finding: Box<Finding>, extra_seconds: f64 },
    /// No finding does, so these are the one or two places that differ most.
    Places(Vec<SlowestRankExtraTime>),
}

/// The time that the slowest rank spends beyond a typical one, in one function and one row of the ledger.
pub struct SlowestRankExtraTime {
    pub function: Option<String>,
    pub path: CudaPath,
    pub cost: Cost,
    pub extra_seconds: f64,
}

impl JobAnalysis {
    /// `None` unless the runs are two or more different ranks.
    pub(super) fn of<'r>(ledgers: &[RunLedger<'r>], stacks: &ClassifiedStacks<'r>) -> Option<Self> {
        let ranks = RankComparison::of(ledgers, stacks)?;
        let reason = |_| by_finding(&ranks, ledgers, stacks).unwrap_or_else(|| by_place(&ranks, ledgers, stacks));
        Some(Self { outlier_reason: ranks.outlier().map(reason), ranks })
    }
}

fn by_finding<'r>(
    ranks: &RankComparison,
    ledgers: &[RunLedger<'r>],
    stacks: &ClassifiedStacks<'r>,
) -> Option<SlowestRankReason> {
    let [slowest, typical] = [ranks.slowest, ranks.typical]
        .map(|rank| diagnose(ComparedRunIds::of_rank(rank).compare(ledgers, ledgers), stacks, None, None).findings);
    let difference = ranks.time(ranks.slowest).working - ranks.time(ranks.typical).working;
    let mut findings =
        slowest.into_iter().filter(|finding| !ranks.is_short_of_cpus || finding.id != CauseId::CpuContention);
    findings.find_map(|finding| {
        let usual = typical.iter().find(|other| other.id == finding.id).map_or(0.0, |other| other.seconds);
        let extra_seconds = finding.seconds - usual;
        (extra_seconds > MAJORITY * difference)
            .then(|| SlowestRankReason::Finding { finding: Box::new(finding), extra_seconds })
    })
}

fn by_place(ranks: &RankComparison, ledgers: &[RunLedger], stacks: &ClassifiedStacks) -> SlowestRankReason {
    let signed = [(ranks.slowest, 1.0), (ranks.typical, -1.0)].into_iter().flat_map(|(rank, sign)| {
        ledgers[rank.index()].sampled_entries().filter(|entry| ranks.is_work(entry, stacks)).map(move |entry| {
            let function = entry.causing_stack().and_then(|stack| Some(&*stacks.get(stack).site.as_ref()?.function));
            ((function, entry.path, entry.cost), sign * entry.seconds)
        })
    });
    let differences = ranked(signed);
    let largest = differences.first().map_or(0.0, |&(_, seconds)| seconds);
    let large = differences.into_iter().take(2).filter(|(_, seconds)| *seconds >= SECOND_DIFFERENCE_SHARE * largest);
    let difference = |((function, path, cost), extra_seconds): ((Option<&str>, _, _), f64)| SlowestRankExtraTime {
        function: function.map(|function| shorten(function).into()),
        path,
        cost,
        extra_seconds,
    };
    SlowestRankReason::Places(large.map(difference).collect())
}
