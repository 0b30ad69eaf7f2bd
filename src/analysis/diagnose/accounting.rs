//! Gives each entry of both runs to the first cause that claims it. A cause's added time is then its seconds in the debugged
//! run less its seconds alone, and the rest is what no cause has claimed.

use super::cause_time::CauseTime;
use super::causes::CauseId;
use super::claim::{Claim, SecondsInBothRuns};
use super::inputs::DiagnosisInputs;
use super::work_between_stops::claims_around;
use crate::analysis::ledger::{Cost, LedgerEntry};
use strum::IntoEnumIterator;

pub(super) struct Accounts<'a> {
    /// One for each cause, in their order.
    pub causes: Vec<(CauseId, CauseTime<'a>)>,
    /// The time that the debugger added to what no cause has claimed. `None` without a run alone.
    pub unclaimed: Option<f64>,
}

/// The entries that no cause has claimed yet. Those of the run alone are for the same work as the explained run's.
struct UnclaimedEntries {
    explained: Vec<LedgerEntry>,
    alone: Option<Vec<LedgerEntry>>,
}

impl<'a> Accounts<'a> {
    pub fn of(inputs: &'a DiagnosisInputs<'a>) -> Self {
        let mut unclaimed = UnclaimedEntries::of(inputs);
        let account = |id: CauseId| {
            let claim = (id.cause().claim)(inputs);
            let (entries, claimed) = unclaimed.take(&claim);
            let around = claims_around(&entries, &claim, inputs).into_iter().map(|around| unclaimed.take(&around).1);
            let between_stops = around.fold(0.0, |sum, seconds| sum + seconds.added().unwrap_or(seconds.explained));
            (id, CauseTime { inputs, entries, claimed, between_stops })
        };
        let causes = CauseId::iter().map(account).collect();
        Self { causes, unclaimed: unclaimed.seconds(|_| true).added() }
    }
}

impl UnclaimedEntries {
    fn of(inputs: &DiagnosisInputs) -> Self {
        let baseline = inputs.comparison.baseline;
        // Runs that are compared by units of progress are matched only in their sampled time.
        let is_by_progress = baseline.is_some_and(|alone| alone.scale != 1.0);
        let counts = |entry: &&LedgerEntry| match entry.cost {
            Cost::Prompt | Cost::Suspended => false,
            Cost::Unsampled => !is_by_progress,
            _ => true,
        };
        Self {
            explained: inputs.ledger.entries.iter().filter(counts).copied().collect(),
            alone: baseline.map(|alone| {
                alone.ledger.entries.iter().filter(counts).map(|entry| entry.times(alone.scale)).collect()
            }),
        }
    }

    fn seconds(&self, fits: impl Fn(&LedgerEntry) -> bool) -> SecondsInBothRuns {
        let sum = |entries: &Vec<LedgerEntry>| total(entries.iter().filter(|entry| fits(entry)));
        SecondsInBothRuns { explained: sum(&self.explained), alone: self.alone.as_ref().map(sum) }
    }

    /// Returns the claimed entries of the explained run, and the claimed seconds of both.
    fn take(&mut self, claim: &Claim) -> (Vec<LedgerEntry>, SecondsInBothRuns) {
        let wanted = claim.part.as_ref().map(|part| part(self.seconds(&claim.fits)));
        let explained = take_from(&mut self.explained, claim, wanted.map(|wanted| wanted.explained));
        let alone =
            self.alone.as_mut().map(|entries| take_from(entries, claim, wanted.and_then(|wanted| wanted.alone)));
        let seconds = SecondsInBothRuns { explained: total(&explained), alone: alone.as_ref().map(total) };
        (explained, seconds)
    }
}

/// Takes the fitting entries out. If fewer seconds are `wanted` than they hold, each gives up the same fraction.
fn take_from(entries: &mut Vec<LedgerEntry>, claim: &Claim, wanted: Option<f64>) -> Vec<LedgerEntry> {
    if wanted.is_some_and(|wanted| wanted <= 0.0) {
        return Vec::new();
    }
    let fitting: Vec<_> = entries.extract_if(.., |entry| (claim.fits)(entry)).collect();
    match wanted.map(|wanted| wanted / total(&fitting)) {
        Some(fraction) if fraction < 1.0 => {
            entries.extend(fitting.iter().map(|entry| entry.times(1.0 - fraction)));
            fitting.iter().map(|entry| entry.times(fraction)).collect()
        }
        _ => fitting,
    }
}

fn total<'e>(entries: impl IntoIterator<Item = &'e LedgerEntry>) -> f64 {
    entries.into_iter().fold(0.0, |sum, entry| sum + entry.seconds)
}
