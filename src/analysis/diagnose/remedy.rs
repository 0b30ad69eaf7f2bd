//! A change that should remove a finding's cost, and what a trial of it showed.

use crate::analysis::compare::{Comparison, StartupTime};
use crate::analysis::thresholds::REAL_EFFECT_OF_A_REMEDY;
use crate::recording::RemedySettings;

#[derive(Clone, Debug)]
pub struct Remedy {
    /// What the user should do. Commands stand between backticks.
    pub action: String,
    /// What `--try-remedies` applies. `None` if only the user can make the change.
    pub change: Option<RemedySettings>,
    /// `None` if it was not tried.
    pub trial: Option<RemedyTrialResult>,
}

/// Each number is the speedup: the time without the remedy divided by the time with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemedyTrialResult {
    Faster(f64),
    NoEffect(f64),
    Slower(f64),
    /// The run with the remedy ended differently, so it may have done other work.
    NotComparable,
}

impl Remedy {
    pub fn helped(&self) -> bool {
        matches!(self.trial, Some(RemedyTrialResult::Faster(_)))
    }

    pub fn speedup(&self) -> Option<f64> {
        use RemedyTrialResult::*;
        match self.trial? {
            Faster(speedup) | NoEffect(speedup) | Slower(speedup) => Some(speedup),
            NotComparable => None,
        }
    }

    /// Fills in `trial` if the recording has runs with this remedy.
    pub(super) fn measure(&mut self, comparison: Comparison, startup: StartupTime) {
        let Some(change) = self.change.as_ref().filter(|change| comparison.was_tried(change)) else { return };
        self.trial = Some(match comparison.speedup(change, startup) {
            Some(speedup) if speedup >= REAL_EFFECT_OF_A_REMEDY => RemedyTrialResult::Faster(speedup),
            Some(speedup) if speedup <= 1.0 / REAL_EFFECT_OF_A_REMEDY => RemedyTrialResult::Slower(speedup),
            Some(speedup) => RemedyTrialResult::NoEffect(speedup),
            None => RemedyTrialResult::NotComparable,
        });
    }
}
