//! A change that should remove a finding's cost, and what a trial of it showed.

use super::advice::Advice;
use super::reach_command::reach_sentence;
use crate::analysis::compare::{ComparedRuns, DebuggerStartupInclusion};
use crate::analysis::ledger::RunLedger;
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
    /// With the remedy the program ended too soon to be sampled, so the number is a lower bound.
    AtLeastFaster(f64),
    NoEffect(f64),
    Slower(f64),
    /// The run with the remedy ended differently, so it may have done other work.
    NotComparable,
}

impl Remedy {
    /// `None` if the user's debugger lacks all of its commands. Single commands that it lacks are left out.
    pub(super) fn of(advice: Advice, ledger: &RunLedger) -> Option<Self> {
        let is_reach_command = matches!(advice, Advice::Reach { .. });
        let with_commands = |commands| Some(AutomaticRemedy { commands, ..AutomaticRemedy::default() });
        let (action, change) = match advice {
            Advice::InGdb(_, in_other) if ledger.debugger_facts.is_foreign => (in_other?.into(), None),
            Advice::ByHand(action) | Advice::InGdb(action, _) => (action, None),
            Advice::Commands { mut commands, purpose } => {
                commands.retain(|command| ledger.debugger_facts.has_command(command));
                commands.first()?;
                (format!("`{}` {purpose}", commands.join("` and `")), with_commands(commands))
            }
            Advice::SanitizerOptions { options, purpose } => {
                (format!("`{}` {purpose}", options.join(" ")), with_commands(options))
            }
            Advice::Variable { name, value, purpose } => {
                let action = format!("`{name}={value}` {purpose}");
                (
                    action,
                    Some(AutomaticRemedy { environment: vec![(name.into(), value)], ..AutomaticRemedy::default() }),
                )
            }
            Advice::Reach { purpose, options } => (reach_sentence(ledger, purpose, &options)?, None),
        };
        Some(Self { action, change, trial: None, measured_phase: None, is_reach_command })
    }

    pub fn helped(&self) -> bool {
        matches!(self.trial, Some(RemedyTrialResult::Faster(_) | RemedyTrialResult::AtLeastFaster(_)))
    }

    pub fn speedup(&self) -> Option<f64> {
        use RemedyTrialResult::*;
        match self.trial? {
            Faster(speedup) | AtLeastFaster(speedup) | NoEffect(speedup) | Slower(speedup) => Some(speedup),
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
        if startup == DebuggerStartupInclusion::LeftOut
            && let Some(speedup) = comparison.least_speedup_of_brief_trial(change)
        {
            self.trial = Some(RemedyTrialResult::AtLeastFaster(speedup));
            return;
        }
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
