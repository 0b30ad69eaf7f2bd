//! Replays a run's ticks and books the time around each.

use super::Cost;
use super::filter::RunSelection;
use super::observations::RunObservations;
use super::run_ledger::{DebuggerRunTime, EntryDetail, LedgerEntry, RunLedger, StackCounts};
use super::spans::spans;
use super::thread_at_tick::{ThreadAtTick, keep_owners};
use super::threads_at_tick::ThreadsAtTick;
use super::timeline::Timeline;
use crate::analysis::stop_reasons::{DebuggerStop, StopReason};
use crate::cuda::CudaPath;
use crate::recording::{Micros, PageFaultKind, ProcessId, Sample, StackId, ThreadState, WaitKind};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

type EntryKey = (CudaPath, Cost, Option<StackId>, Option<EntryDetail>);

struct LedgerBuilder<'e, 'a, 'r> {
    evidence: &'e RunObservations<'a, 'r>,
    selection: &'e RunSelection,
    stage: ThreadsAtTick<'e, 'a, 'r>,
    /// The tick that is being booked, and the seconds that it stands for.
    at: Micros,
    span: Range<f64>,
    /// The last moment was at the prompt.
    has_prompted: bool,
    /// Seconds and switches.
    entries: FxHashMap<EntryKey, (f64, f64)>,
    behind: BTreeMap<(Cost, ProcessId), f64>,
    timeline: Timeline,
    stacks: StackCounts,
    samples: u64,
}

#[cfg(test)]
impl<'r> RunLedger<'r> {
    pub fn of(run: &'r crate::recording::Run, readings: &crate::analysis::stacks::ClassifiedStacks<'r>) -> Self {
        RunObservations::of(run, readings).profile(&RunSelection::default())
    }
}

impl<'r> RunObservations<'_, 'r> {
    pub fn profile(&self, selection: &RunSelection) -> RunLedger<'r> {
        let (run, (at, span, has_prompted, entries, behind, stacks, samples)) = (self.run, Default::default());
        let stage = ThreadsAtTick::new(self, selection.threads.as_deref());
        let timeline = Timeline::new(selection.stretch(run), run.start.interval.seconds());
        let mut book = LedgerBuilder {
            evidence: self,
            selection,
            stage,
            at,
            span,
            has_prompted,
            entries,
            behind,
            timeline,
            stacks,
            samples,
        };
        book.replay();
        let mut entries: Vec<_> = book.entries.into_iter().collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        let entry = |((path, cost, stack, detail), (seconds, switches))| LedgerEntry {
            path,
            cost,
            stack,
            detail,
            seconds,
            switches,
        };
        let behind = |((cost, process), seconds)| DebuggerRunTime { cost, process, seconds };
        RunLedger {
            run,
            program: self.roles.program_name(run).into(),
            is_debugged: self.roles.is_debugged,
            debugger: self.roles.debugger,
            entries: entries.into_iter().map(entry).collect(),
            debugger_run_times: book.behind.into_iter().map(behind).collect(),
            timeline: book.timeline,
            stacks: book.stacks,
            samples: book.samples,
            growth: self.growth,
            has_interleaved_stops: self.stops.are_interleaved(),
        }
    }
}

impl<'a> LedgerBuilder<'_, 'a, '_> {
    fn replay(&mut self) {
        const ROUNDING: f64 = 1e-7;
        let (run, stretch) = (self.evidence.run, self.timeline.stretch.clone());
        let (mut left, mut actors) = (stretch.end - stretch.start, Vec::new());
        for (tick, span) in spans(run) {
            tick.samples.iter().for_each(|&sample| self.stage.update(tick.at, sample));
            if self.selection.has_moment(tick.at) {
                self.stacks += self.stage.peeked;
            }
            (self.at, self.span) = (tick.at, span.start.max(stretch.start)..span.end.min(stretch.end));
            let seconds = self.span.end - self.span.start;
            if seconds > 0.0 {
                self.book_moment(&mut actors, seconds);
                left -= seconds;
            }
        }
        let suspended = run.end.as_ref().map_or(0.0, |end| end.suspended.seconds()).min(left);
        for (cost, seconds) in [(Cost::Suspended, suspended), (Cost::Unsampled, left - suspended)] {
            if seconds > ROUNDING && self.selection.threads.is_none() && self.selection.has_stack(None) {
                self.entries.entry((CudaPath::None, cost, None, None)).or_default().0 += seconds;
            }
        }
        for catch in &run.stack_captures {
            if self.stage.is_cast(catch.thread) && self.selection.has_moment(catch.at) {
                self.stacks.count(catch.stack.map(|stack| self.evidence.stacks.get(stack)));
            }
        }
    }

    fn add(&mut self, key @ (_, cost, stack, _): EntryKey, seconds: f64, switches: f64) {
        if seconds > 0.0 && self.selection.has_stack(stack) {
            let sums = self.entries.entry(key).or_default();
            *sums = (sums.0 + seconds, sums.1 + switches);
            self.timeline.add(&self.span, cost, seconds);
        }
    }

    /// `actors` is only room to work in.
    fn book_moment(&mut self, actors: &mut Vec<ThreadAtTick<'a>>, seconds: f64) {
        let RunObservations { run, roles, .. } = self.evidence;
        actors.clear();
        actors.extend(self.stage.actors(self.at));
        let is_still = actors.iter().all(|actor| matches!(actor.sample.state, ThreadState::Held(_)));
        self.has_prompted = is_still && run.start.under.is_none() && self.is_at_prompt(actors);
        let is_suspended = |sample: &Sample| sample.state == ThreadState::Suspended;
        let set_aside = match () {
            () if actors.is_empty() && self.selection.threads.is_some() => return,
            () if is_still && self.stage.debuggers_threads().any(is_suspended) => Some(Cost::Suspended),
            () if self.has_prompted => Some(Cost::Prompt),
            () if actors.is_empty() => Some(if roles.is_debugged { Cost::Startup } else { Cost::Unknown }),
            () => None,
        };
        match set_aside {
            Some(Cost::Startup) => return self.book_startup(seconds),
            Some(cost) => return self.add((CudaPath::None, cost, None, None), seconds, 0.0),
            None => keep_owners(actors),
        }
        let (seconds, mut is_measured) = (seconds / actors.len() as f64, false);
        for actor in actors.iter().filter(|actor| self.selection.has_stack(actor.stack.map(|(stack, _)| stack))) {
            let cost = self.book_actor(actor, seconds);
            is_measured |= !cost.is_set_aside();
            if matches!(cost, Cost::Stopped | Cost::Backend) {
                self.book_behind(cost, seconds);
            }
        }
        self.samples += u64::from(is_measured);
    }

    /// For a program whose threads are all held or gone.
    fn is_at_prompt(&self, actors: &[ThreadAtTick]) -> bool {
        const LONGEST_SLEEP_IN_A_STOP: Micros = Micros(50_000);
        let debuggers = || self.stage.debuggers_threads().map(|sample| sample.state);
        // An IDE's debugger listens while the program runs too, so it can be seen asleep just before any stop.
        let has_stayed = actors.iter().all(|actor| actor.since < self.at || actor.sample.growth.timeslices == 0);
        let awaits_user = debuggers().any(|state| state == ThreadState::Asleep(WaitKind::User));
        // Where the debugger's system call cannot be read, all that shows of its prompt is that nothing moves.
        let is_idle = self.evidence.run.obstacles.iter().any(|obstacle| obstacle.forbids_all_stacks())
            && debuggers().all(|state| matches!(state, ThreadState::Asleep(_)))
            && debuggers().next().is_some()
            && (self.evidence.growth.timeslices == 0
                || actors.iter().all(|actor| self.at - actor.since >= LONGEST_SLEEP_IN_A_STOP));
        // What the debugger does in a stop that has reached the prompt, it does for its user.
        has_stayed && (awaits_user || is_idle || (self.has_prompted && !actors.is_empty()))
    }

    /// Returns the main cost.
    fn book_actor(&mut self, actor: &ThreadAtTick, mut seconds: f64) -> Cost {
        let (ThreadAtTick { sample, since, .. }, RunObservations { stops, histories, .. }, at) =
            (*actor, self.evidence, self.at);
        let ((stack, reading), path) = (actor.stack.unzip(), actor.path());
        let seen = &histories[sample.thread.index()];
        let (window, fault) = (seen.window(at), || seen.nearest(ThreadState::Running, at).and_then(|(_, fault)| fault));
        let (cost, detail) = match sample.state {
            ThreadState::Suspended => (Cost::Suspended, None),
            ThreadState::Held(_) if reading.is_some_and(|reading| reading.is_loading_program) => {
                self.book_startup(seconds);
                return Cost::Startup;
            }
            ThreadState::Held(_) if self.awaits_debuginfod() => {
                (Cost::Stopped, Some(EntryDetail::Stop(DebuggerStop { reason: StopReason::Debuginfod, stack })))
            }
            ThreadState::Held(_) => (Cost::Stopped, stops.explain(since, sample.stack).map(EntryDetail::Stop)),
            ThreadState::Observed => (Cost::Observer, None),
            ThreadState::Asleep(_) | ThreadState::Gone => {
                let fault = (sample.state == ThreadState::Asleep(WaitKind::Fault))
                    .then(|| fault().unwrap_or(PageFaultKind::Ordinary));
                (reading.map_or(Cost::Blocked, |reading| Cost::on_stack(reading, false)), fault.map(EntryDetail::Fault))
            }
            ThreadState::Running => {
                let waking = || window.is_storm_of_stops().then(|| stops.nearest(at)).flatten().map(EntryDetail::Stop);
                let why_queued = window.is_contended().then_some(EntryDetail::Contention).or_else(waking);
                self.add((path, Cost::Observer, stack, None), seconds * window.observer_share(), 0.0);
                self.add((path, Cost::Queued, stack, why_queued), seconds * window.queued_share(), 0.0);
                seconds *= 1.0 - window.observer_share() - window.queued_share();
                (
                    reading.map_or(Cost::Unknown, |reading| Cost::on_stack(reading, true)),
                    fault().map(EntryDetail::Fault),
                )
            }
        };
        let is_new_halt = since == at && matches!(sample.state, ThreadState::Held(_) | ThreadState::Asleep(_));
        let path = if cost.is_set_aside() { CudaPath::None } else { path };
        self.add((path, cost, stack, detail), seconds, if is_new_halt { window.switches_per_halt() } else { 0.0 });
        cost
    }

    fn awaits_debuginfod(&self) -> bool {
        let mut stacks = self.stage.debuggers_threads().filter_map(|sample| self.evidence.stack_of(sample, self.at));
        stacks.any(|(_, reading)| reading.debugger_activity.asks_debuginfod)
    }

    /// A debugger that computes before the program runs is reading symbols, unless it is running a script.
    fn book_startup(&mut self, seconds: f64) {
        let (evidence @ RunObservations { run, roles, histories, .. }, at) = (self.evidence, self.at);
        let reads_symbols = |sample: &&Sample| {
            sample.state == ThreadState::Running
                && roles.is_debugger_itself(run, run.threads[sample.thread.index()].process)
                && !evidence.stack_of(sample, at).is_some_and(|(_, reading)| reading.debugger_activity.runs_python)
        };
        let computing = (self.stage.debuggers_threads().filter(reads_symbols))
            .map(|sample| 1.0 - histories[sample.thread.index()].window(at).queued_share())
            .fold(0.0, f64::max);
        let (reason, share) =
            if self.awaits_debuginfod() { (StopReason::Debuginfod, 1.0) } else { (StopReason::SymbolLoad, computing) };
        let detail = EntryDetail::Stop(DebuggerStop { reason, stack: None });
        self.add((CudaPath::None, Cost::Startup, None, Some(detail)), seconds * share, 0.0);
        self.add((CudaPath::None, Cost::Startup, None, None), seconds * (1.0 - share), 0.0);
    }

    fn book_behind(&mut self, cost: Cost, seconds: f64) {
        for sample in self.stage.machinery().filter(|sample| sample.state == ThreadState::Running) {
            let process = self.evidence.run.threads[sample.thread.index()].process;
            *self.behind.entry((cost, process)).or_default() += seconds;
        }
    }
}
