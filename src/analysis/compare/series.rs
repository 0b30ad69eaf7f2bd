//! The runs of one kind that `--repeat` made.

use super::work;
use crate::analysis::ledger::RunLedger;
use crate::recording::RemedySettings;

/// A first run that takes this many times as long as any later one has filled a cache for them.
const COLD: f64 = 1.3;

pub struct RepeatedRuns<'a, 'r> {
    /// In the order in which they were made.
    pub runs: Vec<&'a RunLedger<'r>>,
    /// Some runs ended unlike the first, and are left out.
    pub has_odd_endings: bool,
}

impl<'a, 'r> RepeatedRuns<'a, 'r> {
    pub(super) fn plain(all: &'a [RunLedger<'r>], is_debugged: bool) -> Self {
        Self::of(
            all.iter()
                .filter(|profile| profile.run.start.trial.is_none() && profile.is_debugged == is_debugged)
                .collect(),
        )
    }

    pub(super) fn trials(all: &'a [RunLedger<'r>], change: &RemedySettings) -> Self {
        Self::of(all.iter().filter(|profile| profile.run.start.trial.as_ref() == Some(change)).collect())
    }

    /// A run that Ctrl-C cut short is left out if others are whole.
    fn of(mut runs: Vec<&'a RunLedger<'r>>) -> Self {
        if runs.iter().any(|profile| !profile.run.is_cut()) {
            runs.retain(|profile| !profile.run.is_cut());
        }
        let (count, first) = (runs.len(), runs.first().copied().filter(|first| !first.run.is_cut()));
        runs.retain(|run| first.is_none_or(|first| std::ptr::eq(first, *run) || work::did_the_same(first, run)));
        Self { has_odd_endings: runs.len() < count, runs }
    }

    pub fn began_cold(&self) -> bool {
        matches!(&self.runs[..], [first, later @ ..] if !later.is_empty() && later.iter().all(|run| time(first) > COLD * time(run)))
    }

    /// Without a cold first run, the quickest first.
    pub fn warm(&self) -> Vec<&'a RunLedger<'r>> {
        let mut runs = self.runs[usize::from(self.began_cold())..].to_vec();
        runs.sort_by(|a, b| time(a).total_cmp(&time(b)));
        runs
    }

    /// Of an even number, the quicker of the middle two, so that the report shows a run that was really made.
    pub fn median(&self) -> Option<&'a RunLedger<'r>> {
        let runs = self.warm();
        runs.get(runs.len().checked_sub(1)? / 2).copied()
    }
}

fn time(profile: &RunLedger) -> f64 {
    profile.run.is_cut().then(|| work::per_unit(profile, None)).flatten().unwrap_or_else(|| profile.active())
}
