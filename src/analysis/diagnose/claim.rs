//! How a cause says which time is its own. The same claim is applied to the run alone and to the debugged run.

use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stops::StopReason;

type EntryPredicate<'a> = Box<dyn Fn(&LedgerEntry) -> bool + 'a>;

pub struct Claim<'a> {
    pub(super) fits: EntryPredicate<'a>,
    pub(super) part: Option<Box<dyn Fn(SecondsInBothRuns) -> SecondsInBothRuns + 'a>>,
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
        Self { fits: Box::new(fits), part: None }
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
        Self { fits: Box::new(fits), part: Some(Box::new(part)) }
    }
}

impl SecondsInBothRuns {
    /// `None` without a run alone.
    pub fn added(self) -> Option<f64> {
        self.alone.map(|alone| self.explained - alone)
    }

    /// What both runs have of these seconds, up to `limit`.
    pub fn common_part(self, limit: f64) -> Self {
        let seconds = self.explained.min(self.alone.unwrap_or(f64::INFINITY)).min(limit);
        Self { explained: seconds, alone: self.alone.map(|_| seconds) }
    }

    /// All of these seconds if the difference between the runs fits, and otherwise none.
    pub fn if_added(self, fits: impl FnOnce(f64) -> bool) -> Self {
        if self.added().is_some_and(fits) { self } else { self.common_part(0.0) }
    }
}
