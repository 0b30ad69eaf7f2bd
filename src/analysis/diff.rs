//! Compares one run of each of two recordings.

use super::analyze::Analysis;
use super::compare::{FunctionKey, FunctionMatcher, ScaledRunAlone};
use super::diagnose::CauseId;
use super::ledger::{Cost, RunLedger};
use super::thresholds::{NOTICEABLE_RATIO, SHORTEST_COMPARABLE_RUN};
use crate::cuda::CudaPath;
use std::collections::BTreeMap;

/// One of the two runs of a diff, with the analysis of its recording.
#[derive(Clone, Copy)]
pub struct DiffSide<'a> {
    pub analysis: &'a Analysis<'a>,
    pub ledger: &'a RunLedger<'a>,
}

/// What is known of the two files apart from their runs.
pub struct DiffFiles {
    /// Before and after, as the user gave them.
    pub names: [String; 2],
    /// This is found before anything is redacted, which can make different commands look the same.
    pub commands_differ: bool,
}

/// The seconds of one thing before and after.
pub struct SecondsChange<K> {
    pub key: K,
    pub before: f64,
    pub after: f64,
}

impl<K> SecondsChange<K> {
    pub fn size(&self) -> f64 {
        (self.after - self.before).abs()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TitledCause<'a> {
    pub id: CauseId,
    /// That of its finding after, or else before.
    pub title: &'a str,
}

/// How the time of the whole run changed. Each factor is above one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpeedChange {
    Slower(f64),
    Faster(f64),
    AboutAsFast,
}

/// The lists have the largest change first.
pub struct RecordingDiff<'a> {
    pub before: DiffSide<'a>,
    pub after: DiffSide<'a>,
    pub files: DiffFiles,
    /// Whether the two runs are known to stand for the same amount of work, after scaling.
    pub is_same_work: bool,
    /// The factor by which all seconds before were multiplied to match the work of the run after.
    pub scale: f64,
    pub total: SecondsChange<()>,
    /// `None` if the runs did different work, or are too short to compare.
    pub speed_change: Option<SpeedChange>,
    pub rows: Vec<SecondsChange<(CudaPath, Cost)>>,
    pub findings: Vec<SecondsChange<TitledCause<'a>>>,
    pub functions: Vec<SecondsChange<FunctionKey<'a>>>,
}

impl<'a> RecordingDiff<'a> {
    pub fn of(before: DiffSide<'a>, after: DiffSide<'a>, files: DiffFiles) -> Self {
        let matched = ScaledRunAlone::of(before.ledger, after.ledger);
        let baseline = matched.unwrap_or(ScaledRunAlone { ledger: before.ledger, scale: 1.0 });
        let (matcher, scale) = (function_matcher(before, after), baseline.scale);
        let functions = |side: DiffSide<'a>| matcher.seconds(side.ledger, &side.analysis.stacks);
        let mut changed_functions = seconds_changes(functions(before), functions(after), scale);
        for change in changed_functions.iter_mut().filter(|change| change.after == 0.0) {
            matcher.rename_to_program_before(&mut change.key);
        }
        let diagnosis =
            |side: DiffSide<'a>| (side.ledger.id == side.analysis.subject().id).then_some(&side.analysis.diagnosis);
        let findings = [after, before].into_iter().filter_map(diagnosis).flat_map(|diagnosis| &diagnosis.findings);
        let mut titles = BTreeMap::new();
        for finding in findings {
            titles.entry(finding.id).or_insert(&*finding.summary);
        }
        // A cause that is a finding on one side only has its seconds on the other too.
        let findings = |side: DiffSide<'a>| {
            let causes = diagnosis(side).into_iter().flat_map(|diagnosis| &diagnosis.seconds_by_cause);
            causes.filter_map(|&(id, seconds)| Some((TitledCause { id, title: titles.get(&id)? }, seconds)))
        };
        let time = |ledger: &RunLedger| if scale == 1.0 { ledger.active() } else { ledger.sampled() };
        let total = SecondsChange { key: (), before: time(before.ledger) * scale, after: time(after.ledger) };
        Self {
            before,
            after,
            files,
            is_same_work: matched.is_some(),
            scale,
            speed_change: matched.and(speed_change(&total)),
            total,
            rows: seconds_changes(baseline.rows(), after.ledger.rows(), 1.0),
            findings: seconds_changes(findings(before), findings(after), scale),
            functions: changed_functions,
        }
    }

    pub fn function_matcher(&self) -> FunctionMatcher<'a> {
        function_matcher(self.before, self.after)
    }
}

fn function_matcher<'a>(before: DiffSide<'a>, after: DiffSide<'a>) -> FunctionMatcher<'a> {
    let [before, after] = [before, after].map(|side| (side.analysis.recording(), &*side.ledger.program));
    FunctionMatcher::of(before, after)
}

fn speed_change(&SecondsChange { before, after, .. }: &SecondsChange<()>) -> Option<SpeedChange> {
    Some(match after / before {
        _ if before.min(after) < SHORTEST_COMPARABLE_RUN => return None,
        ratio if ratio >= NOTICEABLE_RATIO => SpeedChange::Slower(ratio),
        ratio if 1.0 / ratio >= NOTICEABLE_RATIO => SpeedChange::Faster(1.0 / ratio),
        _ => SpeedChange::AboutAsFast,
    })
}

/// Joins two lists by key, with the largest change first. The seconds before are multiplied by `scale`.
pub fn seconds_changes<K: Ord>(
    before: impl IntoIterator<Item = (K, f64)>,
    after: impl IntoIterator<Item = (K, f64)>,
    scale: f64,
) -> Vec<SecondsChange<K>> {
    let mut both: BTreeMap<K, (f64, f64)> =
        before.into_iter().map(|(key, seconds)| (key, (seconds * scale, 0.0))).collect();
    after.into_iter().for_each(|(key, seconds)| both.entry(key).or_default().1 = seconds);
    let mut changes: Vec<_> =
        both.into_iter().map(|(key, (before, after))| SecondsChange { key, before, after }).collect();
    changes.sort_by(|a, b| b.size().total_cmp(&a.size()));
    changes
}
