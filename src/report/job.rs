//! What a report on the ranks of a parallel job says first: which rank stands out, and why.

use super::phrases::row_label;
use super::rows::{SecondsRowText, SecondsTable};
use super::words::{list, seconds};
use crate::analysis::compare::RankVerdict;
use crate::analysis::stacks::RankLibrary;
use crate::analysis::{JobAnalysis, SlowestRankExtraTime, SlowestRankReason, ranked};
use crate::recording::DebuggerKind;

pub fn verdict(JobAnalysis { ranks, .. }: &JobAnalysis) -> String {
    let (slowest, typical, count) = (ranks.time(ranks.slowest), ranks.time(ranks.typical), ranks.times_by_run.len());
    let [most, usual, waiting] = [slowest.working, typical.working, typical.waiting].map(seconds);
    let place = ranks.library.map_or("for other ranks".into(), |library| format!("in {}", library.name()));
    let waiting = if typical.waiting > 0.0 { format!(" and waits {waiting} {place}") } else { String::new() };
    let mut verdict = match ranks.verdict {
        RankVerdict::Outlier => format!(
            "Rank {} stands out among {count}: it works for {most}, while a typical rank works for {usual}{waiting}",
            slowest.rank
        ),
        RankVerdict::Alike => {
            format!("None of {count} ranks stands out: a typical one works for {usual}{waiting}, and none over {most}")
        }
        RankVerdict::WithoutStacks => {
            format!("The {count} ranks cannot be compared: without stacks, waits for other ranks look like work")
        }
        RankVerdict::WithoutTrace => format!(
            "The {count} ranks cannot be compared: their waits for the GPU may be NCCL's waits for other ranks. \
             --gpu-trace tells them apart"
        ),
        RankVerdict::CutShort => format!("The {count} ranks cannot be compared"),
    };
    if ranks.is_short_of_cpus {
        verdict += ". Most ranks wait for CPUs, and that time is not counted";
    }
    let cut = ranks.times_by_run.iter().filter(|time| !time.is_whole);
    let cut: Vec<_> = cut.map(|time| format!("rank {}", time.rank)).collect();
    if !cut.is_empty() {
        verdict += &format!(". Left out, since the recording stops short: {}", list(&cut));
    }
    verdict
}

/// `None` if no rank stands out.
pub fn reason(job: &JobAnalysis, debugger: Option<DebuggerKind>) -> Option<String> {
    Some(match job.outlier_reason.as_ref()? {
        SlowestRankReason::Finding { finding, extra_seconds } => {
            let site = finding.site().map(|site| format!(", in {site}")).unwrap_or_default();
            format!("{}{site}: {} more than on a typical rank.", finding.summary, seconds(*extra_seconds))
        }
        SlowestRankReason::Places(differences) => {
            let clause = |SlowestRankExtraTime { function, path, cost, extra_seconds }: &SlowestRankExtraTime| {
                let place = function.as_ref().map(|function| format!(" in {function}")).unwrap_or_default();
                format!("{} more{place} ({})", seconds(*extra_seconds), row_label(*path, *cost, debugger))
            };
            format!("It spends {}.", list(&differences.iter().map(clause).collect::<Vec<_>>()))
        }
    })
}

/// A table of at most `limit` ranks: those that work longest, and always the typical one.
pub fn table(job: &JobAnalysis, limit: usize) -> SecondsTable {
    let (times, typical) = (&job.ranks.times_by_run, job.ranks.typical.index());
    let mut order = ranked(times.iter().enumerate().map(|(index, time)| (index, time.working)));
    let (longest, mut positions) = (order[0].1, 0..);
    order.retain(|&(index, _)| positions.next() < Some(limit - 1) || index == typical || times.len() <= limit);
    let row = |(index, working): (usize, f64)| SecondsRowText {
        label: format!("rank {}{}", times[index].rank, if index == typical { " (typical)" } else { "" }),
        cells: [working, times[index].waiting].map(|time| format!("{time:.2}")).into(),
        bar: working / longest.max(f64::MIN_POSITIVE),
    };
    let columns = match job.ranks.library {
        Some(RankLibrary::Mpi) => &["working", "in MPI"],
        _ => &["working", "waiting"],
    };
    SecondsTable { title: "Ranks", columns, rows: order.into_iter().map(row).collect() }
}
