//! The time that one cause has claimed.

use super::added_time::AddedByPart;
use super::claim::SecondsInBothRuns;
use super::evidence::Evidence;
use super::inputs::DiagnosisInputs;
use super::places::{FindingPlace, places};
use crate::analysis::ledger::{CommandTime, Cost, LedgerEntry};
use crate::analysis::stacks::StackClassification;
use crate::analysis::thresholds::{
    FINDING_SHARE, MAJORITY, ORDINARY_START, ORDINARY_STOPS, SMALLEST_PART_OF_DEBUGGER_WORK, UNLOADING_SHARE_OF_RELOADS,
};

pub struct CauseTime<'a> {
    pub inputs: &'a DiagnosisInputs<'a>,
    /// Its entries in the explained run.
    pub entries: Vec<LedgerEntry>,
    /// The seconds of those entries, and of its entries in the run alone.
    pub claimed: SecondsInBothRuns,
    /// What this cause's stops add while their thread is not held. See `work_between_stops.rs`.
    pub between_stops: f64,
    /// It sums to [`Self::added`], and means nothing without a run alone.
    pub added_by_part: AddedByPart,
}

impl CauseTime<'_> {
    /// What the cause takes in the explained run.
    pub fn seconds(&self) -> f64 {
        self.claimed.explained + self.between_stops
    }

    /// `None` without a run alone.
    pub fn added(&self) -> Option<f64> {
        Some(self.seconds() - self.claimed.alone?)
    }

    /// About how often a thread was stopped or went to sleep for the cause.
    pub fn switches(&self) -> f64 {
        self.entries.iter().map(|entry| entry.switches).sum()
    }

    pub fn seconds_of(&self, fits: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.entries.iter().filter(|entry| fits(entry)).fold(0.0, |sum, entry| sum + entry.seconds)
    }

    /// The share of the entries' seconds that is in those that fit.
    pub fn share_of(&self, fits: impl Fn(&LedgerEntry) -> bool) -> f64 {
        if self.entries.is_empty() { 0.0 } else { self.seconds_of(fits) / self.claimed.explained }
    }

    pub fn share_on_stacks(&self, fits: impl Fn(&StackClassification) -> bool) -> f64 {
        self.share_of(|entry| self.inputs.stack_fits(entry, &fits))
    }

    pub fn is_mostly(&self, fits: impl Fn(&LedgerEntry) -> bool) -> bool {
        self.share_of(fits) > MAJORITY
    }

    /// Every program has some stops of several kinds when it starts. This says whether these are more.
    pub fn exceeds_ordinary_start(&self) -> bool {
        self.claimed.explained >= ORDINARY_START || self.switches() >= ORDINARY_STOPS
    }

    /// For work that the debugger does before the program runs and in stops: whether it makes the start longer than an ordinary one.
    pub fn slows_start(&self) -> bool {
        self.inputs.ledger.cost(Cost::Startup) + self.seconds_of(|entry| entry.cost != Cost::Startup) > ORDINARY_START
    }

    pub fn work_before_and_during_run(&self) -> Evidence {
        let if_large = |seconds: f64| (seconds > SMALLEST_PART_OF_DEBUGGER_WORK * self.seconds()).then_some(seconds);
        Evidence::DebuggerWork {
            before_program_runs: if_large(self.seconds_of(|entry| entry.cost == Cost::Startup)),
            while_program_is_held: if_large(self.seconds_of(|entry| entry.cost != Cost::Startup)),
        }
    }

    /// Whether the stops show that the program unloads the libraries or modules that it loads.
    pub fn unloads_again(&self) -> bool {
        self.share_on_stacks(|class| class.unloads) >= UNLOADING_SHARE_OF_RELOADS
    }

    /// Where the host's stacks show the time, the largest first.
    pub fn places(&self) -> Vec<FindingPlace> {
        places(self.entries.iter(), self.inputs.stacks)
    }

    pub fn time_alone(&self) -> Option<Evidence> {
        self.claimed.alone.map(Evidence::TimeAlone)
    }

    /// The slowest commands that fit, if they hold a tenth of the seconds each.
    pub fn slow_commands(&self, fits: impl Fn(&CommandTime) -> bool) -> Option<Evidence> {
        let is_slow = |command: &&CommandTime| fits(command) && command.seconds >= FINDING_SHARE * self.seconds();
        let texts: Vec<_> =
            self.inputs.ledger.commands.iter().filter(is_slow).map(|command| command.text.into()).collect();
        (!texts.is_empty()).then_some(Evidence::Commands(texts))
    }
}
