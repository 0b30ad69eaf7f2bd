//! A change that should remove a finding's cost, and what a trial of it showed.

use crate::analysis::compare::{ComparedRuns, DebuggerStartupInclusion};
use crate::analysis::phases::{RunPhase, SteadyPhaseFinder};
use crate::analysis::thresholds::REAL_EFFECT_OF_A_REMEDY;
use crate::recording::AutomaticRemedy;

#[derive(Clone, Debug)]
pub struct Remedy {
    /// What the user should do. Commands stand between backticks.
    pub action: String,
    /// What `--try-remedies` applies. `None` if only the user can make the change.
    pub change: Option<AutomaticRemedy>,
    /// `None` if it was not tried.
    pub trial: Option<RemedyTrialResult>,
    /// The phase whose time the trial compares. `None` for the whole run.
    pub measured_phase: Option<RunPhase>,
    /// Even the shortest summary shows this remedy.
    pub is_reach_command: bool,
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
    pub(super) fn by_hand(action: String) -> Self {
        Self { action, change: None, trial: None, measured_phase: None, is_reach_command: false }
    }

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

    /// Fills in `trial` if the recording has runs with this remedy. The gain is that of the phase in which the cause lies.
    pub(super) fn measure<'r>(
        &mut self,
        comparison: ComparedRuns<'_, 'r>,
        startup: DebuggerStartupInclusion,
        phase: Option<(RunPhase, &SteadyPhaseFinder<'_, 'r>)>,
    ) {
        let Some(change) = self.change.as_ref().filter(|change| comparison.was_tried(change)) else { return };
        let in_phase = phase.and_then(|(phase, phases)| Some((phase, phases.ratio(phase, comparison.trial(change)?)?)));
        self.measured_phase = in_phase.map(|(phase, _)| phase);
        self.trial = Some(match in_phase.map(|(_, speedup)| speedup).or_else(|| comparison.speedup(change, startup)) {
            Some(speedup) if speedup >= REAL_EFFECT_OF_A_REMEDY => RemedyTrialResult::Faster(speedup),
            Some(speedup) if speedup <= 1.0 / REAL_EFFECT_OF_A_REMEDY => RemedyTrialResult::Slower(speedup),
            Some(speedup) => RemedyTrialResult::NoEffect(speedup),
            None => RemedyTrialResult::NotComparable,
        });
    }
}
