//! What a report on several ranks says first: which one stands out, and why.

use super::phrases::row_label;
use super::rows::{FormattedRow, SecondsTable};
use crate::analysis::compare::{RankComparison, RankTime, RankVerdict};
use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::words::{self, seconds};
use crate::analysis::ledger::RunLedger;
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;

pub struct Job {
    pub ranks: RankComparison,
    pub verdict: String,
    /// `None` if no rank stands out.
    pub reason: Option<String>,
}

impl Job {
    /// `findings` are those of the slowest rank and of the typical one.
    pub fn of(
        ranks: RankComparison,
        profiles: &[RunLedger],
        readings: &ClassifiedStacks,
        findings: [&[Finding]; 2],
    ) -> Self {
        let (slowest, typical, count) = (ranks.times[ranks.slowest], ranks.times[ranks.typical], ranks.times.len());
        let [most, usual, waiting] = [slowest.working, typical.working, typical.in_mpi].map(seconds);
        let waiting = if typical.in_mpi > 0.0 { format!(" and waits {waiting} in MPI") } else { String::new() };
        let mut verdict = match ranks.verdict {
            RankVerdict::Outlier => format!(
                "Rank {} stands out among {count}: it works for {most}, while a typical rank works for {usual}{waiting}",
                slowest.rank
            ),
            RankVerdict::Alike => {
                format!(
                    "None of {count} ranks stands out: a typical one works for {usual}{waiting}, and none over {most}"
                )
            }
            RankVerdict::WithoutStacks => {
                format!("The {count} ranks cannot be compared: without stacks, waits in MPI look like work")
            }
            RankVerdict::CutShort => format!("The {count} ranks cannot be compared"),
        };
        if ranks.is_crowded {
            verdict += ". Most ranks wait for CPUs, and that time is not counted";
        }
        let cut: Vec<_> =
            ranks.times.iter().filter(|time| !time.is_whole).map(|time| format!("rank {}", time.rank)).collect();
        if !cut.is_empty() {
            verdict += &format!(". Left out, since the recording stops short: {}", words::list(&cut));
        }
        let reason = ranks.outlier().map(|_| {
            let pair = [&profiles[ranks.slowest], &profiles[ranks.typical]];
            by_finding(findings, slowest.working - typical.working, ranks.is_crowded)
                .unwrap_or_else(|| by_place(&ranks, pair, readings))
        });
        Self { ranks, verdict, reason }
    }

    pub fn outlier(&self) -> Option<RankTime> {
        self.ranks.outlier().map(|index| self.ranks.times[index])
    }

    /// Those that work longest. Always the typical one too.
    pub fn table(&self, limit: usize) -> SecondsTable {
        let RankComparison { times, typical, .. } = &self.ranks;
        let mut order = ranked(times.iter().enumerate().map(|(index, time)| (index, time.working)));
        let (longest, mut places) = (order[0].1, 0..);
        order.retain(|(index, _)| places.next() < Some(limit - 1) || index == typical || times.len() <= limit);
        let line = |(index, working): (usize, f64)| FormattedRow {
            label: format!("rank {}{}", times[index].rank, if index == *typical { " (typical)" } else { "" }),
            cells: [working, times[index].in_mpi].map(|time| format!("{time:.2}")).into(),
            bar: working / longest.max(f64::MIN_POSITIVE),
        };
        SecondsTable { title: "Ranks", columns: &["working", "in MPI"], rows: order.into_iter().map(line).collect() }
    }
}

/// A cause that holds over half of the difference.
fn by_finding([own, usual]: [&[Finding]; 2], excess: f64, is_crowded: bool) -> Option<String> {
    let usually =
        |finding: &Finding| usual.iter().find(|other| other.id == finding.id).map_or(0.0, |other| other.seconds);
    let mut own = own.iter().filter(|finding| !is_crowded || finding.id != "cpu-contention");
    let finding = own.find(|finding| finding.seconds - usually(finding) > excess / 2.0)?;
    let site = finding.site.as_ref().map(|site| format!(", in {site}")).unwrap_or_default();
    Some(format!(
        "{}{site}: {} more than on a typical rank.",
        finding.summary,
        seconds(finding.seconds - usually(finding))
    ))
}

/// The function and the row of the ledger that differ most.
fn by_place(ranks: &RankComparison, [own, usual]: [&RunLedger; 2], readings: &ClassifiedStacks) -> String {
    let signed = [(own, 1.0), (usual, -1.0)].into_iter().flat_map(|(profile, sign)| {
        profile.watched_entries().filter(|entry| ranks.is_work(entry, readings)).map(move |entry| {
            let function = entry.cause().and_then(|stack| Some(&readings.get(stack).site.as_ref()?.function));
            ((function, entry.path, entry.cost), sign * entry.seconds)
        })
    });
    let differences = ranked(signed);
    let largest = differences.first().map_or(0.0, |&(_, time)| time);
    let part = |&((function, path, cost), time): &((Option<_>, _, _), f64)| {
        let place = function.map(|function| format!(" in {function}")).unwrap_or_default();
        format!("{} more{place} ({})", seconds(time), row_label(path, cost))
    };
    let parts: Vec<_> = differences.iter().take(2).filter(|(_, time)| *time >= largest / 3.0).map(part).collect();
    format!("It spends {}.", words::list(&parts))
}
