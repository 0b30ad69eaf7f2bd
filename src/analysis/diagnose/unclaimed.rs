//! The entries of a ledger that no cause has claimed yet. A cause selects some, and takes them if they make a finding.

use super::evidence::{BreakpointCost, DebuggerProcessBusyShare, Evidence};
use super::finding::{CauseId, Finding, FindingObservedCount, FindingShare, MinorCause, ObservedCountUnit};
use super::places::places;
use crate::analysis::compare::{ComparedRuns, DebuggerStartupInclusion};
use crate::analysis::gpu::{GpuWork, waits_in_driver};
use crate::analysis::ledger::{CommandTime, Cost, LedgerEntry, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::{
    FEWEST_SAMPLES, FINDING_SHARE, LISTED_BREAKPOINT_LIMIT, LONGEST_KERNEL_TIME_OF_A_STOP, MAJORITY, NOTICEABLE_RATIO,
    ORDINARY_START, ORDINARY_STOPS, SMALLEST_MINOR_CAUSE, SMALLEST_PART_OF_DEBUGGER_WORK, UNLOADING_SHARE_OF_RELOADS,
};
use crate::debugger::{BreakpointKind, DebuggerSettingsAndBreakpoints};
use crate::recording::ProcessRole;
use std::collections::BTreeMap;

pub struct EntriesLeftToDiagnose<'a, 'r> {
    pub comparison: ComparedRuns<'a, 'r>,
    /// The ledger of the run that is being explained.
    pub ledger: &'a RunLedger<'r>,
    pub stacks: &'a ClassifiedStacks<'r>,
    /// `None` without a trace of the GPU that can be matched to this run.
    pub gpu: Option<GpuWork<'r>>,
    pub answers: DebuggerSettingsAndBreakpoints<'r>,
    is_claimed_by_entry: Vec<bool>,
    /// The seconds that each cause added without being a finding.
    minor: BTreeMap<CauseId, f64>,
    /// In the second pass every cause that has any time claims it, as a minor one.
    is_second_pass: bool,
    /// The seconds of the debugger's start that are in findings.
    startup_in_findings: f64,
    /// The seconds on the CPU that are in findings of stops, although their entries are not claimed.
    kernel_time_in_findings: f64,
}

/// Some entries of the ledger, with the sums of their seconds and context switches.
pub struct SelectedLedgerEntries {
    indexes: Vec<usize>,
    pub seconds: f64,
    pub switches: f64,
}

/// Looking at entries.
impl<'a, 'r> EntriesLeftToDiagnose<'a, 'r> {
    /// An ordinary initialization of CUDA is claimed from the start, so that no cause reports it.
    pub fn new(comparison: ComparedRuns<'a, 'r>, stacks: &'a ClassifiedStacks<'r>, gpu: Option<GpuWork<'r>>) -> Self {
        let ledger = comparison.subject;
        let is_claimed_by_entry = vec![false; ledger.entries.len()];
        let mut unclaimed = Self {
            comparison,
            ledger,
            stacks,
            gpu,
            answers: ledger.debugger_answers(),
            is_claimed_by_entry,
            minor: BTreeMap::new(),
            is_second_pass: false,
            startup_in_findings: 0.0,
            kernel_time_in_findings: 0.0,
        };
        let starts_cuda = |entry: &LedgerEntry| unclaimed.stack_fits(entry, |class| class.starts_cuda && !class.in_jit);
        let (start, alone) = (unclaimed.select(starts_cuda), unclaimed.alone(starts_cuda));
        if start.seconds * unclaimed.fraction(&start, |entry| entry.cost == Cost::Stopped) < ORDINARY_START {
            unclaimed.claim_as_minor(CauseId::CUDA_START, &start, start.seconds - alone.unwrap_or(0.0));
        }
        unclaimed
    }

    pub fn has_enough_samples(&self) -> bool {
        self.ledger.samples >= FEWEST_SAMPLES
    }

    /// Whether the stack that caused the entry's time fits.
    pub fn stack_fits(&self, entry: &LedgerEntry, fits: impl FnOnce(&StackClassification) -> bool) -> bool {
        entry.causing_stack().is_some_and(|stack| fits(self.stacks.get(stack)))
    }

    /// Selects the entries that fit and that no earlier cause has claimed. dbgprof's own time is never selected.
    pub fn select(&self, fits: impl Fn(&LedgerEntry) -> bool) -> SelectedLedgerEntries {
        let all = &self.ledger.entries;
        let is_free = |index: usize| !self.is_claimed_by_entry[index] && all[index].cost != Cost::Observer;
        let indexes: Vec<_> = (0..all.len()).filter(|&index| is_free(index) && fits(&all[index])).collect();
        let sum = |field: fn(&LedgerEntry) -> f64| indexes.iter().fold(0.0, |sum, &index| sum + field(&all[index]));
        SelectedLedgerEntries { seconds: sum(|entry| entry.seconds), switches: sum(|entry| entry.switches), indexes }
    }

    /// Selects the stops with a fitting reason. That includes the waits for a CPU after them.
    pub fn stops(&self, fits: impl Fn(StopReason) -> bool) -> SelectedLedgerEntries {
        self.select(|entry| entry.cost != Cost::Startup && entry.reason().is_some_and(&fits))
    }

    pub fn entries(&self, selected: &SelectedLedgerEntries) -> impl Iterator<Item = &'a LedgerEntry> {
        selected.indexes.iter().map(|&index| &self.ledger.entries[index])
    }

    /// The fraction of the selected seconds that is in entries that fit.
    pub fn fraction(&self, selected: &SelectedLedgerEntries, fits: impl Fn(&LedgerEntry) -> bool) -> f64 {
        let fitting = self.entries(selected).filter(|entry| fits(entry));
        fitting.fold(0.0, |sum, entry| sum + entry.seconds / selected.seconds)
    }

    pub fn is_mostly(&self, selected: &SelectedLedgerEntries, fits: impl Fn(&LedgerEntry) -> bool) -> bool {
        self.fraction(selected, fits) > MAJORITY
    }

    /// Whether the selected stops show that the program unloads the libraries or modules that it loads.
    pub fn unloads_again(&self, stops: &SelectedLedgerEntries) -> bool {
        self.fraction(stops, |entry| self.stack_fits(entry, |class| class.unloads)) >= UNLOADING_SHARE_OF_RELOADS
    }

    /// Whether a cause that added this much time is large enough to be taken in this pass.
    pub fn stands_out(&self, seconds: f64) -> bool {
        if self.is_second_pass { seconds > 0.0 } else { self.is_large(seconds) }
    }

    /// Whether this much added time makes a finding. Without a noticeable slowdown the added time is mostly noise, so
    /// the run's time is the measure then.
    pub fn is_large(&self, added: f64) -> bool {
        let is_slower = |while_running: &f64| *while_running >= self.ledger.sampled() * (1.0 - 1.0 / NOTICEABLE_RATIO);
        let (in_all, is_share_of_run) = (self.comparison.added_in_all(), self.ledger.share(added) >= FINDING_SHARE);
        in_all.is_none_or(|in_all| added >= FINDING_SHARE * in_all)
            && (is_share_of_run || self.comparison.added(|_| true).filter(is_slower).is_some())
    }

    /// Whether the debugger added noticeably to the run, with its own start counted beyond an ordinary one.
    pub fn is_noticeably_slower(&self) -> bool {
        let start = self.ledger.cost(Cost::Startup);
        let added = self.comparison.added_in_all().map(|in_all| in_all - start.min(ORDINARY_START));
        added.is_some_and(|added| added >= self.ledger.sampled() * (1.0 - 1.0 / NOTICEABLE_RATIO))
    }

    /// The seconds of the fitting entries in the run alone, scaled to the same work.
    pub fn alone(&self, fits: impl Fn(&LedgerEntry) -> bool) -> Option<f64> {
        Some(self.comparison.baseline?.seconds(|entry| entry.cost != Cost::Observer && fits(entry)))
    }

    /// The debugger or helper process that ran most while the program's time went to `cost`.
    pub fn busiest_during(&self, cost: Cost) -> Option<DebuggerProcessBusyShare> {
        let (run, times) = (self.ledger.run, self.ledger.debugger_run_times.iter().filter(|time| time.cost == cost));
        let (process, seconds) = ranked(times.map(|time| (time.process, time.seconds))).into_iter().next()?;
        let helper_name = match run.processes[process.index()].role {
            ProcessRole::Debugger(_) => None,
            _ => Some(run.threads.iter().find(|thread| thread.process == process)?.name.clone()),
        };
        Some(DebuggerProcessBusyShare { helper_name, share: (seconds / self.ledger.cost(cost)).min(1.0) })
    }

    /// The slowest commands that fit, if they hold a tenth of the seconds each.
    pub fn slow_commands(&self, seconds: f64, fits: impl Fn(&CommandTime) -> bool) -> Option<Evidence> {
        let slow =
            self.ledger.commands.iter().filter(|command| fits(command) && command.seconds >= FINDING_SHARE * seconds);
        Some(slow.map(|command| command.text.into()).collect::<Vec<_>>())
            .filter(|texts| !texts.is_empty())
            .map(Evidence::Commands)
    }

    /// The costs if there are any, and otherwise what `info breakpoints` lists of this kind.
    pub fn breakpoint_evidence(&self, costs: Vec<BreakpointCost>, kind: BreakpointKind) -> Option<Evidence> {
        if costs.is_empty() { self.listed_breakpoints(kind) } else { Some(Evidence::BreakpointCosts(costs)) }
    }

    pub fn listed_breakpoints(&self, kind: BreakpointKind) -> Option<Evidence> {
        let entries = self.answers.breakpoints(kind);
        (1..=LISTED_BREAKPOINT_LIMIT).contains(&entries.len()).then_some(Evidence::ListedBreakpoints(entries))
    }
}

/// Making findings. Each `take_…` method returns `None` if the time is too small for a finding.
impl EntriesLeftToDiagnose<'_, '_> {
    /// Claims the selected entries for a finding of `seconds`, all of which the debugger added. That can be less than
    /// the entries hold, where the run alone spends part of that time too.
    pub fn take_added(
        &mut self,
        id: CauseId,
        summary: impl Into<String>,
        selected: &SelectedLedgerEntries,
        seconds: f64,
    ) -> Option<Finding> {
        self.take(id, summary.into(), selected, seconds, seconds)
    }

    /// Makes a finding of a cause that also occurs without a debugger. `fits` picks the same time in the run alone.
    pub fn take_inherent(
        &mut self,
        id: CauseId,
        summary: impl Into<String>,
        selected: &SelectedLedgerEntries,
        fits: impl Fn(&LedgerEntry) -> bool,
    ) -> Option<Finding> {
        let alone = self.alone(fits);
        let added = (selected.seconds - alone.unwrap_or(0.0)).max(0.0);
        Some(
            self.take(id, summary.into(), selected, selected.seconds, added)?
                .with_evidence(alone.map(Evidence::TimeAlone)),
        )
    }

    /// Makes a finding of a part of the host's waits for the GPU, which the trace has measured. Several causes can each
    /// have a part of the same waits, so this does not ask whether they are claimed.
    pub fn take_gpu_time(&mut self, id: CauseId, summary: &str, seconds: f64, added: f64) -> Option<Finding> {
        let is_wait = |index: &usize| waits_in_driver(&self.ledger.entries[*index]);
        let indexes = (0..self.ledger.entries.len()).filter(is_wait).collect();
        let waits = SelectedLedgerEntries { indexes, seconds: self.ledger.seconds(waits_in_driver), switches: 0.0 };
        // A part that is too small for a finding must leave the waits to the causes after it.
        if self.is_second_pass {
            return None;
        }
        let mut finding = self.take(id, summary.into(), &waits, seconds.min(waits.seconds), added)?;
        // A launch that waits for room in the driver's queue is not that of the kernel which keeps the GPU busy.
        if finding.places.iter().any(|place| place.kernel.is_some()) {
            finding.places.clear();
        }
        Some(finding)
    }

    /// Makes a finding of stops. They are claimed even if they are too few for one, so that stops with a known reason
    /// are never reported as `debugger-stops`.
    pub fn take_stops(
        &mut self,
        id: CauseId,
        summary: impl Into<String>,
        stops: &SelectedLedgerEntries,
    ) -> Option<Finding> {
        let kernel_time = if self.is_second_pass { 0.0 } else { self.kernel_time_of(stops) };
        let Some(finding) = self.take_added(id, summary, stops, stops.seconds + kernel_time) else {
            return self.claim_as_minor(id, stops, stops.seconds);
        };
        self.kernel_time_in_findings += kernel_time;
        if self.ledger.has_interleaved_stops {
            return Some(finding);
        }

        Some(finding.with_count(stops.switches, ObservedCountUnit::Stops))
    }

    /// A thread also runs in the kernel on its way into and out of each stop. That shows only as more time on the CPU than
    /// alone, which is shared among all stops by their number.
    fn kernel_time_of(&self, stops: &SelectedLedgerEntries) -> f64 {
        let runs = |entry: &LedgerEntry| matches!(entry.cost, Cost::Own | Cost::Unknown) && entry.detail.is_none();
        let stopped = self.ledger.entries.iter().filter(|entry| entry.cost == Cost::Stopped);
        let all_stops: f64 = stopped.map(|entry| entry.switches).sum();
        let each = self.comparison.added(runs).unwrap_or(0.0) / all_stops.max(1.0);
        stops.switches * each.clamp(0.0, LONGEST_KERNEL_TIME_OF_A_STOP.seconds())
    }

    /// Like [`Self::take_stops`], for a kind of stop that every program has some of when it starts.
    pub fn take_unusual_stops(
        &mut self,
        id: CauseId,
        summary: impl Into<String>,
        stops: &SelectedLedgerEntries,
    ) -> Option<Finding> {
        let is_unusual = stops.seconds >= ORDINARY_START || stops.switches >= ORDINARY_STOPS;
        if is_unusual { self.take_stops(id, summary, stops) } else { self.claim_as_minor(id, stops, stops.seconds) }
    }

    /// Makes a finding of work that the debugger does both before the program runs and in stops. The time of an
    /// ordinary start is left out of it.
    pub fn take_slow_start(&mut self, id: CauseId, summary: &str, reasons: &[StopReason]) -> Option<Finding> {
        let fits = |reason| reasons.contains(&reason);
        let (selected, stops) = (self.select(|entry| entry.reason().is_some_and(fits)), self.stops(fits));
        let startup = selected.seconds - stops.seconds;
        let allowance = match fits(StopReason::SymbolLoad) {
            // Reading the symbols of libc and the like is most of an ordinary start.
            true => ORDINARY_START,
            false => (ORDINARY_START - (self.ledger.cost(Cost::Startup) - startup)).max(0.0),
        };
        let seconds = stops.seconds + (startup - allowance).max(0.0);
        let is_unusual = selected.seconds > allowance && !self.is_second_pass;
        let Some(finding) = is_unusual.then(|| self.take_added(id, summary, &selected, seconds)).flatten() else {
            return self.claim_as_minor(id, &selected, stops.seconds);
        };
        self.startup_in_findings += seconds - stops.seconds;
        let [before_program_runs, while_program_is_held] =
            [startup, stops.seconds].map(|time| (time > SMALLEST_PART_OF_DEBUGGER_WORK * seconds).then_some(time));
        Some(
            finding
                .with_count(stops.switches + f64::from(startup > allowance), ObservedCountUnit::Waits)
                .with_evidence(Evidence::DebuggerWork { before_program_runs, while_program_is_held }),
        )
    }

    /// `added` is the part of `seconds` that the run alone does not have.
    fn take(
        &mut self,
        id: CauseId,
        summary: String,
        selected: &SelectedLedgerEntries,
        seconds: f64,
        added: f64,
    ) -> Option<Finding> {
        if self.is_second_pass {
            return self.claim_as_minor(id, selected, added);
        }
        let has_startup = self.entries(selected).any(|entry| entry.cost == Cost::Startup);
        let (all_samples, all_seconds) =
            self.entries(selected).fold((0.0, 0.0), |sums, entry| (sums.0 + entry.samples, sums.1 + entry.seconds));
        let samples = seconds * all_samples / all_seconds;
        let is_well_sampled = samples >= FEWEST_SAMPLES as f64 / 2.0 && (self.has_enough_samples() || has_startup);
        let is_large_alone_too = added < MAJORITY * seconds && self.ledger.share(seconds) >= FINDING_SHARE;
        // Savings elsewhere can offset a cause, but no cause added more than the debugger did beside its own start.
        let in_all = self.comparison.added_in_all();
        let start = if has_startup { 0.0 } else { self.ledger.cost(Cost::Startup) };
        let added = in_all.map_or(added, |in_all| added.min(in_all - start).max(0.0));
        if !is_well_sampled || !(self.is_large(added) || is_large_alone_too) {
            return None;
        }
        self.claim(selected);
        let added = in_all.map(|_| added);
        let of_run = seconds / (self.ledger.sampled() + self.ledger.cost(Cost::Startup)).max(seconds);
        Some(Finding {
            id,
            summary,
            seconds,
            added,
            share: match added.zip(in_all) {
                Some((added, in_all)) if added > 0.0 && self.is_large(added) => FindingShare::AddedTime(added / in_all),
                Some(_) if is_large_alone_too => FindingShare::AlsoAlone,
                _ if self.ledger.is_filtered => FindingShare::FilteredPart(of_run),
                _ => FindingShare::Run(of_run),
            },
            frequency: FindingObservedCount { count: samples as u64, unit: ObservedCountUnit::Samples },
            events: None,
            places: places(self.entries(selected), self.stacks, seconds / selected.seconds),
            evidence: Vec::new(),
            remedies: Vec::new(),
            startup: if has_startup { DebuggerStartupInclusion::Counted } else { DebuggerStartupInclusion::LeftOut },
            phase: None,
            entries: self.entries(selected).copied().collect(),
        })
    }

    /// Returns `None`, as every `take_…` method does for a cause that is no finding.
    fn claim_as_minor(&mut self, id: CauseId, selected: &SelectedLedgerEntries, added: f64) -> Option<Finding> {
        if selected.indexes.iter().any(|&index| !self.is_claimed_by_entry[index]) {
            *self.minor.entry(id).or_default() += added.max(0.0);
        }
        self.claim(selected);
        None
    }

    fn claim(&mut self, selected: &SelectedLedgerEntries) {
        selected.indexes.iter().for_each(|&index| self.is_claimed_by_entry[index] = true);
    }

    /// Offers what the findings have left to the causes once more, and returns the minor ones, the largest first.
    pub(super) fn minor_causes(
        mut self,
        causes: &[fn(&mut EntriesLeftToDiagnose) -> Option<Finding>],
        is_in_loop: impl Fn(&LedgerEntry) -> bool,
    ) -> Vec<MinorCause> {
        let Some(alone) = self.comparison.baseline else { return Vec::new() };
        self.is_second_pass = true;
        causes.iter().for_each(|find| _ = find(&mut self));
        let is_loops_own = |entry: &LedgerEntry| entry.cost == Cost::Own && entry.detail.is_none() && is_in_loop(entry);
        let ordinary = [
            (
                CauseId::SLOWER_OWN_CODE,
                self.select(is_loops_own).seconds - alone.seconds(is_loops_own) - self.kernel_time_in_findings,
            ),
            (CauseId::DEBUGGER_START, self.ledger.cost(Cost::Startup) - self.startup_in_findings),
            (CauseId::SAMPLING, self.ledger.cost(Cost::Observer) - alone.seconds(|entry| entry.cost == Cost::Observer)),
        ];
        let minor = ranked(self.minor.into_iter().chain(ordinary)).into_iter();
        minor.filter(|(_, added)| *added >= SMALLEST_MINOR_CAUSE).map(|(id, added)| MinorCause { id, added }).collect()
    }
}
