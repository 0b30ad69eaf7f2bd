//! Gives each entry of both runs to the first cause that claims it. A cause's added time is then its seconds in the debugged
//! run less its seconds alone, and the rest is what no cause has claimed.

use super::added_time::AddedByPart;
use super::cause_time::CauseTime;
use super::causes::CauseId;
use super::claim::{Claim, ClaimedAmount, SecondsInBothRuns};
use super::inputs::DiagnosisInputs;
use super::work_between_stops::claims_around;
use crate::analysis::ledger::{Cost, LedgerEntry};
use strum::IntoEnumIterator;

pub(super) struct Accounts<'a> {
    /// One for each cause, in their order.
    pub causes: Vec<(CauseId, CauseTime<'a>)>,
    /// These two are the time that the debugger added to everything, and to what no cause has claimed. They mean nothing without
    /// a run alone.
    pub added: AddedByPart,
    pub unclaimed: AddedByPart,
}

/// Those of the run alone are for the same work as the explained run's.
struct EntriesOfBothRuns {
    explained: Vec<LedgerEntry>,
    alone: Option<Vec<LedgerEntry>>,
}

impl<'a> Accounts<'a> {
    pub fn of(inputs: &'a DiagnosisInputs<'a>) -> Self {
        let mut unclaimed = EntriesOfBothRuns::of(inputs);
        let added = unclaimed.added(|_| true);
        let account = |id: CauseId| {
            let claim = (id.cause().claim)(inputs);
            let taken = unclaimed.take(&claim);
            let mut added_by_part = taken.added(|_| true);
            let mut between_stops = 0.0;
            for around in claims_around(&taken.explained, &claim, inputs) {
                let added = unclaimed.take(&around).added(|_| true);
                between_stops += added.in_all();
                added_by_part += &added;
            }
            let claimed = taken.seconds(|_| true);
            (id, CauseTime { inputs, entries: taken.explained, claimed, between_stops, added_by_part })
        };
        let causes = CauseId::iter().map(account).collect();
        Self { causes, added, unclaimed: unclaimed.added(|_| true) }
    }
}

impl EntriesOfBothRuns {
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

    fn added(&self, fits: impl Fn(&LedgerEntry) -> bool) -> AddedByPart {
        let alone = self.alone.iter().flatten().filter(|entry| fits(entry));
        AddedByPart::between(self.explained.iter().filter(|entry| fits(entry)), alone)
    }

    /// Moves the claimed entries out.
    fn take(&mut self, claim: &Claim) -> Self {
        match &claim.amount {
            ClaimedAmount::All => self.take_fitting(&claim.fits, None),
            ClaimedAmount::Part(part) => self.take_fitting(&claim.fits, Some(part(self.seconds(&claim.fits)))),
            ClaimedAmount::WhereAdded(added_fits) => {
                let added = if self.alone.is_some() { self.added(&claim.fits) } else { AddedByPart::default() };
                self.take_fitting(&|entry| (claim.fits)(entry) && added_fits(added.in_part(entry.part)), None)
            }
        }
    }

    fn take_fitting(&mut self, fits: &dyn Fn(&LedgerEntry) -> bool, wanted: Option<SecondsInBothRuns>) -> Self {
        Self {
            explained: take_from(&mut self.explained, fits, wanted.map(|wanted| wanted.explained)),
            alone: self.alone.as_mut().map(|entries| take_from(entries, fits, wanted.and_then(|wanted| wanted.alone))),
        }
    }
}

/// Takes the fitting entries out. If fewer seconds are `wanted` than they hold, each gives up the same fraction.
fn take_from(
    entries: &mut Vec<LedgerEntry>,
    fits: &dyn Fn(&LedgerEntry) -> bool,
    wanted: Option<f64>,
) -> Vec<LedgerEntry> {
    if wanted.is_some_and(|wanted| wanted <= 0.0) {
        return Vec::new();
    }
    let fitting: Vec<_> = entries.extract_if(.., |entry| fits(entry)).collect();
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
