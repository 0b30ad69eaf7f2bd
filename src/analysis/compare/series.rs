//! The runs of one kind that `--repeat` made.

use super::work;
use crate::analysis::ledger::RunLedger;
use crate::analysis::thresholds::COLD_RUN_RATIO;
use crate::recording::AutomaticRemedy;

pub struct ComparableRunsOfOneKind<'a, 'r> {
    /// In the order in which they were made.
    pub runs: Vec<&'a RunLedger<'r>>,
    /// Some runs ended unlike the first, and are left out.
    pub has_odd_endings: bool,
}

impl<'a, 'r> ComparableRunsOfOneKind<'a, 'r> {
    pub(super) fn without_remedy(all: &'a [RunLedger<'r>], is_debugged: bool) -> Self {
        Self::of(
            all.iter().filter(|ledger| ledger.run.start.trial.is_none() && ledger.is_debugged == is_debugged).collect(),
        )
    }

    pub(super) fn with_remedy(all: &'a [RunLedger<'r>], change: &AutomaticRemedy) -> Self {
        Self::of(all.iter().filter(|ledger| ledger.run.start.trial.as_ref() == Some(change)).collect())
    }

    /// A run that Ctrl-C cut short is left out if others are whole.
    fn of(mut runs: Vec<&'a RunLedger<'r>>) -> Self {
        if runs.iter().any(|ledger| !ledger.run.is_cut()) {
            runs.retain(|ledger| !ledger.run.is_cut());
        }
        let (count, first) = (runs.len(), runs.first().copied().filter(|first| !first.run.is_cut()));
        runs.retain(|run| first.is_none_or(|first| first.id == run.id || work::did_the_same(first, run)));
        Self { has_odd_endings: runs.len() < count, runs }
    }

    pub fn began_cold(&self) -> bool {
        matches!(&self.runs[..], [first, later @ ..] if !later.is_empty() && later.iter().all(|run| time(first) > COLD_RUN_RATIO * time(run)))
    }

    /// The runs without a cold first one, the quickest first.
    pub fn warm(&self) -> Vec<&'a RunLedger<'r>> {
        let mut runs = self.runs[usize::from(self.began_cold())..].to_vec();
        runs.sort_by(|a, b| time(a).total_cmp(&time(b)));
        runs
    }

    /// Of an even number of runs this is the quicker of the middle two, so that the report shows a run that was really made.
    pub fn median(&self) -> Option<&'a RunLedger<'r>> {
        let runs = self.warm();
        runs.get(runs.len().checked_sub(1)? / 2).copied()
    }
}

fn time(ledger: &RunLedger) -> f64 {
    ledger.run.is_cut().then(|| work::per_unit(ledger, None)).flatten().unwrap_or_else(|| ledger.active())
}
