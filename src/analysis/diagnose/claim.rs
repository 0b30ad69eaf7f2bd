//! How a cause says which time is its own. The same claim is applied to the run alone and to the debugged run.

use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stops::StopReason;

type EntryPredicate<'a> = Box<dyn Fn(&LedgerEntry) -> bool + 'a>;

pub struct Claim<'a> {
    pub(super) fits: EntryPredicate<'a>,
    pub(super) amount: ClaimedAmount<'a>,
}

/// How much of the fitting entries a claim takes.
pub(super) enum ClaimedAmount<'a> {
    All,
    Part(Box<dyn Fn(SecondsInBothRuns) -> SecondsInBothRuns + 'a>),
    /// All of them in each part of the run where their added time fits.
    WhereAdded(fn(f64) -> bool),
}

#[derive(Clone, Copy, Debug)]
pub struct SecondsInBothRuns {
    /// In the run that is explained, which need not have a debugger.
    pub explained: f64,
    /// `None` without a run alone to compare with.
    pub alone: Option<f64>,
}

impl<'a> Claim<'a> {
    /// Claims the entries that fit, unless an earlier cause has.
    pub fn entries(fits: impl Fn(&LedgerEntry) -> bool + 'a) -> Self {
        Self { fits: Box::new(fits), amount: ClaimedAmount::All }
    }

    /// Claims the stops with a fitting reason, with the waits for a CPU after them.
    pub fn stops(fits: impl Fn(StopReason) -> bool + 'a) -> Self {
        Self::entries(move |entry| entry.stop_reason().is_some_and(&fits))
    }

    pub fn nothing() -> Self {
        Self::entries(|_| false)
    }

    /// For a cause that no entry shows by itself, such as the time for which a kernel gave way to another process. `part` is
    /// given the seconds of the fitting entries, and returns how many of them are the cause's. The rest is left to later causes.
    pub fn part_of(
        fits: impl Fn(&LedgerEntry) -> bool + 'a,
        part: impl Fn(SecondsInBothRuns) -> SecondsInBothRuns + 'a,
    ) -> Self {
        Self { fits: Box::new(fits), amount: ClaimedAmount::Part(Box::new(part)) }
    }

    /// For waits that take longer under the debugger, or less long. The loop and the rest of the run are judged apart.
    pub fn where_added(fits: impl Fn(&LedgerEntry) -> bool + 'a, added_fits: fn(f64) -> bool) -> Self {
        Self { fits: Box::new(fits), amount: ClaimedAmount::WhereAdded(added_fits) }
    }
}

impl SecondsInBothRuns {
    /// What both runs have of these seconds, up to `limit`.
    pub fn common_part(self, limit: f64) -> Self {
        let seconds = self.explained.min(self.alone.unwrap_or(f64::INFINITY)).min(limit);
        Self { explained: seconds, alone: self.alone.map(|_| seconds) }
    }
}
