//! The evidence that causes choose their seconds from.

use super::finding::{CountUnit, EventCount, Finding, FindingPlace};
use super::words;
use crate::analysis::compare::{Comparison, StartupTime};
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, StackClass, operator_label};
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::DebuggerAnswers;
use crate::recording::ProcessRole;

/// The share of the run that a cause must hold to be a finding.
const FINDING_SHARE: f64 = 0.1;
/// A run needs this many samples, and a finding half as many. Chance gives fewer.
const FEWEST_SAMPLES: u64 = 30;
/// What a debugger does once in every run is no finding unless it takes longer than this.
pub const ORDINARY_START: f64 = 1.0;
/// An ordinary start loads a few libraries and starts a few threads, with fewer stops than this.
const ORDINARY_STOPS: f64 = 300.0;

pub struct UnclaimedTime<'a, 'r> {
    pub comparison: Comparison<'a, 'r>,
    pub profile: &'a RunLedger<'r>,
    pub readings: &'a ClassifiedStacks<'r>,
    pub options: DebuggerAnswers<'r>,
    /// By entry.
    is_claimed: Vec<bool>,
}

/// Some of the ledger's entries, by index.
pub struct SelectedEntries {
    entries: Vec<usize>,
    pub seconds: f64,
    pub switches: f64,
}

impl<'a, 'r> UnclaimedTime<'a, 'r> {
    pub fn new(comparison: Comparison<'a, 'r>, readings: &'a ClassifiedStacks<'r>) -> Self {
        let profile = comparison.subject;
        let mut case = Self {
            comparison,
            profile,
            readings,
            options: profile.debugger_answers(),
            is_claimed: vec![false; profile.entries.len()],
        };
        let start = case.select(|entry| case.is(entry, |reading| reading.starts_cuda && !reading.in_jit));
        if start.seconds * case.part(&start, |entry| entry.cost == Cost::Stopped) < ORDINARY_START {
            case.set_aside(&start);
        }
        case
    }

    pub fn listed(&self, kind: crate::debugger::BreakpointKind) -> Option<String> {
        let entries = self.options.breakpoints(kind);
        (1..=3).contains(&entries.len()).then(|| format!("The debugger lists: {}.", entries.join("; ")))
    }

    pub fn has_enough_samples(&self) -> bool {
        self.profile.samples >= FEWEST_SAMPLES
    }

    /// Whether the stack that caused an entry's time fits.
    pub fn is(&self, entry: &LedgerEntry, fits: impl FnOnce(&StackClass) -> bool) -> bool {
        entry.cause().is_some_and(|stack| fits(self.readings.get(stack)))
    }

    /// The entries that fit, and that no earlier cause has taken. None of them is dbgprof's own time.
    pub fn select(&self, fits: impl Fn(&LedgerEntry) -> bool) -> SelectedEntries {
        let all = &self.profile.entries;
        let is_free = |index: usize| !self.is_claimed[index] && all[index].cost != Cost::Observer;
        let entries: Vec<_> = (0..all.len()).filter(|&index| is_free(index) && fits(&all[index])).collect();
        let sum = |part: fn(&LedgerEntry) -> f64| entries.iter().fold(0.0, |sum, &index| sum + part(&all[index]));
        SelectedEntries { seconds: sum(|entry| entry.seconds), switches: sum(|entry| entry.switches), entries }
    }

    /// With the waits for a CPU that follow them, where they come by the thousand.
    pub fn stops(&self, fits: impl Fn(StopReason) -> bool) -> SelectedEntries {
        self.select(|entry| entry.cost != Cost::Startup && entry.reason().is_some_and(&fits))
    }

    pub fn entries(&self, claim: &SelectedEntries) -> impl Iterator<Item = &'a LedgerEntry> {
        claim.entries.iter().map(|&index| &self.profile.entries[index])
    }

    /// The part of a claim that fits, as a fraction.
    pub fn part(&self, claim: &SelectedEntries, fits: impl Fn(&LedgerEntry) -> bool) -> f64 {
        self.entries(claim).filter(|entry| fits(entry)).fold(0.0, |sum, entry| sum + entry.seconds / claim.seconds)
    }

    pub fn stands_out(&self, seconds: f64) -> bool {
        self.profile.share(seconds) >= FINDING_SHARE
    }

    fn set_aside(&mut self, claim: &SelectedEntries) {
        claim.entries.iter().for_each(|&index| self.is_claimed[index] = true);
    }

    /// Takes the claim's entries and makes a finding of `seconds`, if those are enough for one.
    pub fn take_part(
        &mut self,
        claim: &SelectedEntries,
        seconds: f64,
        id: &'static str,
        summary: impl Into<String>,
    ) -> Option<Finding> {
        let start = if self.entries(claim).any(|entry| entry.cost == Cost::Startup) {
            StartupTime::Counted
        } else {
            StartupTime::LeftOut
        };
        let samples = seconds / self.profile.run.start.interval.seconds();
        if !self.stands_out(seconds)
            || samples < FEWEST_SAMPLES as f64 / 2.0
            || !(self.has_enough_samples() || start == StartupTime::Counted)
        {
            return None;
        }
        self.set_aside(claim);
        let places = self.places(claim, seconds / claim.seconds);
        Some(Finding {
            id,
            seconds,
            added: self.comparison.baseline.map(|_| seconds),
            frequency: EventCount { count: samples as u64, unit: CountUnit::Samples },
            site: places.iter().find_map(|place| place.site.clone()),
            summary: summary.into(),
            places,
            evidence: Vec::new(),
            remedies: Vec::new(),
            start,
            entries: self.entries(claim).copied().collect(),
        })
    }

    /// For a cause that needs no debugger. `fits` picks the same time out of the run alone.
    pub fn take_inherent(
        &mut self,
        id: &'static str,
        summary: impl Into<String>,
        claim: &SelectedEntries,
        fits: impl Fn(&LedgerEntry) -> bool,
    ) -> Option<Finding> {
        let (finding, alone) = (self.take_part(claim, claim.seconds, id, summary)?, self.alone(fits));
        let added = alone.map(|alone| (claim.seconds - alone).max(0.0));
        Some(
            Finding { added, ..finding }
                .because(alone.map(|alone| format!("Without the debugger it takes {}.", words::seconds(alone)))),
        )
    }

    /// Stops whose reason is known never become `debugger-stops`, however few they are.
    pub fn take_stops(
        &mut self,
        id: &'static str,
        summary: impl Into<String>,
        claim: &SelectedEntries,
    ) -> Option<Finding> {
        self.set_aside(claim);
        let each = format!("Each stop takes about {}.", words::short_time(claim.seconds / claim.switches.max(1.0)));
        let finding = self.take_part(claim, claim.seconds, id, summary)?;
        Some(if self.profile.has_interleaved_stops {
            finding
        } else {
            finding.counted(claim.switches, CountUnit::Stops).because(each)
        })
    }

    /// Likewise for stops of which every start has some.
    pub fn take_unusual_stops(
        &mut self,
        id: &'static str,
        summary: impl Into<String>,
        claim: &SelectedEntries,
    ) -> Option<Finding> {
        self.take_stops(id, summary, claim)
            .filter(|_| claim.seconds >= ORDINARY_START || claim.switches >= ORDINARY_STOPS)
    }

    /// For stops that are part of the debugger's start too. The first second of the two together is ordinary.
    pub fn take_slow_start(&mut self, id: &'static str, summary: &str, reasons: &[StopReason]) -> Option<Finding> {
        let fits = |reason| reasons.contains(&reason);
        let (claim, stops) = (self.select(|entry| entry.reason().is_some_and(fits)), self.stops(fits));
        self.set_aside(&claim);
        let startup = claim.seconds - stops.seconds;
        let allowance = match fits(StopReason::SymbolLoad) {
            // Reading the symbols of libc and the like is most of an ordinary start.
            true => ORDINARY_START,
            false => (ORDINARY_START - (self.profile.cost(Cost::Startup) - startup)).max(0.0),
        };
        let seconds = stops.seconds + (startup - allowance).max(0.0);
        let finding = self.take_part(&claim, seconds, id, summary).filter(|_| claim.seconds > allowance)?;
        let parts = [(startup, "before the program runs"), (stops.seconds, "while it holds the program")];
        let parts: Vec<_> = parts
            .iter()
            .filter(|(time, _)| *time > seconds / 10.0)
            .map(|(time, when)| format!("{} {when}", words::seconds(*time)))
            .collect();
        Some(
            finding
                .counted(stops.switches + f64::from(startup > allowance), CountUnit::Waits)
                .because(format!("The debugger spends {}.", words::list(&parts))),
        )
    }

    fn places(&self, claim: &SelectedEntries, scale: f64) -> Vec<FindingPlace> {
        const PLACE_LIMIT: usize = 20;
        let keyed = self.entries(claim).filter_map(|entry| {
            let reading = self.readings.get(entry.cause()?);
            // An operator's kernels have names that fill a screen and say less.
            let kernel = reading.kernel.filter(|_| reading.operator.is_none());
            let call = reading.api.filter(|_| kernel.or(reading.operator).is_none());
            Some((([kernel, call, reading.operator], reading.site.as_ref()), entry.seconds * scale))
        });
        let places = ranked(keyed).into_iter().filter(|(key, _)| *key != ([None; 3], None)).take(PLACE_LIMIT);
        let place = |(([kernel, call, operator], site), seconds): (([Option<&str>; 3], Option<_>), f64)| FindingPlace {
            kernel: kernel.map(String::from),
            call: call.map(String::from),
            operator: operator.map(operator_label),
            site: site.map(ToString::to_string),
            seconds,
        };
        places.map(place).collect()
    }

    /// The debugger or the helper that ran most while the program bore `cost`, and for what share of that time.
    pub fn busiest_behind(&self, cost: Cost) -> Option<(&'r str, f64)> {
        let behind = self.profile.debugger_run_times.iter().filter(|behind| behind.cost == cost);
        let (process, seconds) = ranked(behind.map(|behind| (behind.process, behind.seconds))).into_iter().next()?;
        let name = match self.profile.run.processes[process.index()].role {
            ProcessRole::Debugger(_) => "the debugger",
            _ => &self.profile.run.threads.iter().find(|thread| thread.process == process)?.name,
        };
        Some((name, (seconds / self.profile.cost(cost)).min(1.0)))
    }

    /// The seconds of the run alone that fit, for the same work.
    pub fn alone(&self, fits: impl Fn(&LedgerEntry) -> bool) -> Option<f64> {
        Some(self.comparison.baseline?.seconds(|entry| entry.cost != Cost::Observer && fits(entry)))
    }
}
