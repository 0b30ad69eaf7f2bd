//! Replays a run's ticks in order, and books the time that each stands for to the threads that share it.

use super::Cost;
use super::command_times::CommandTimeSums;
use super::filter::FilterWithinRun;
use super::observations::LedgerInputs;
use super::prompt::PromptTracker;
use super::run_ledger::{DebuggerBusyTimeByCost, LedgerEntry, LedgerEntryDetail, RunLedger, StackCounts};
use super::spans::spans;
use super::thread_at_tick::{ThreadAtTick, keep_those_that_share_the_tick};
use super::threads_at_tick::ThreadsAtTick;
use super::timeline::{CostTimeline, SliceEntryKey, TimelineDetail};
use crate::analysis::stop_reasons::{StopReason, StopReasonAndStack};
use crate::cuda::CudaPath;
use crate::debugger::DebuggerActivity;
use crate::recording::{Micros, ObservedCommand, PageFaultKind, ProcessId, Sample, StackId, ThreadState, WaitKind};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

type LedgerEntryKey = (CudaPath, Cost, Option<StackId>, Option<LedgerEntryDetail>);

/// What has been booked to one entry so far.
#[derive(Clone, Copy, Default)]
struct LedgerEntrySums {
    seconds: f64,
    switches: f64,
    samples: f64,
}

struct LedgerBuilder<'e, 'a, 'r> {
    observations: &'e LedgerInputs<'a, 'r>,
    selection: &'e FilterWithinRun,
    threads: ThreadsAtTick<'e, 'a, 'r>,
    /// The tick that is being booked, and the seconds that it stands for.
    at: Micros,
    span: Range<f64>,
    prompt: PromptTracker<'r>,
    /// What the debugger's own stacks show at this tick.
    activity: DebuggerActivity,
    command_times: CommandTimeSums<'r>,
    /// The debugger prints a command's answer and reads the next line after it has left the command.
    command_before_gap: Option<&'r ObservedCommand>,
    /// The second part of the key is [`LedgerEntry::requested_by`].
    entries: FxHashMap<(LedgerEntryKey, Option<StackId>), LedgerEntrySums>,
    debugger_run_times: BTreeMap<(Cost, ProcessId), f64>,
    timeline: CostTimeline,
    stack_counts: StackCounts,
    samples: u64,
}

#[cfg(test)]
impl<'r> RunLedger<'r> {
    /// The ledger of each whole run of the stacks' recording.
    pub fn of_each_run(stacks: &crate::analysis::stacks::ClassifiedStacks<'r>) -> Vec<Self> {
        stacks.recording.run_ids().map(|id| LedgerInputs::of(id, stacks).ledger(None)).collect()
    }
}

impl<'r> LedgerInputs<'_, 'r> {
    /// Books the selected part of the run, or all of it.
    pub fn ledger(&self, selection: Option<&FilterWithinRun>) -> RunLedger<'r> {
        self.ledger_with(selection, TimelineDetail::Costs)
    }

    pub fn ledger_with(&self, selection: Option<&FilterWithinRun>, detail: TimelineDetail) -> RunLedger<'r> {
        let (is_filtered, everything) = (selection.is_some(), FilterWithinRun::default());
        let selection = selection.unwrap_or(&everything);
        let (run, (at, span, activity, command_times, entries, debugger_run_times, stack_counts, samples)) =
            (self.run, Default::default());
        let threads = ThreadsAtTick::new(self, selection.threads.as_deref());
        let stretch = selection.stretch(run);
        let interval = run.longest_interval(&stretch);
        let timeline = CostTimeline::new(stretch, interval.seconds(), detail);
        let mut builder = LedgerBuilder {
            observations: self,
            selection,
            threads,
            at,
            span,
            prompt: PromptTracker::new(run),
            activity,
            command_times,
            command_before_gap: None,
            entries,
            debugger_run_times,
            timeline,
            stack_counts,
            samples,
        };
        builder.replay();
        let mut entries: Vec<_> = builder.entries.into_iter().collect();
        entries.sort_unstable_by_key(|&(key, _)| key);
        let entry = |(((path, cost, stack, detail), requested_by), LedgerEntrySums { seconds, switches, samples })| {
            LedgerEntry { requested_by, path, cost, stack, detail, seconds, switches, samples }
        };
        let run_time = |((cost, process), seconds)| DebuggerBusyTimeByCost { cost, process, seconds };
        RunLedger {
            id: self.id,
            run,
            is_filtered,
            program: self.roles.program_name(run).into(),
            python: self.roles.python(run),
            is_debugged: self.roles.is_debugged,
            debugger: self.roles.debugger,
            entries: entries.into_iter().map(entry).collect(),
            debugger_run_times: builder.debugger_run_times.into_iter().map(run_time).collect(),
            commands: builder.command_times.finish(),
            timeline: builder.timeline,
            stack_counts: builder.stack_counts,
            samples: builder.samples,
            growth: self.growth,
            has_interleaved_stops: self.stops.are_interleaved(),
        }
    }
}

impl<'a> LedgerBuilder<'_, 'a, '_> {
    fn replay(&mut self) {
        const ROUNDING: f64 = 1e-7;
        let (run, stretch) = (self.observations.run, self.timeline.stretch.clone());
        let (mut left, mut candidates) = (stretch.end - stretch.start, Vec::new());
        for (tick, span) in spans(run) {
            tick.samples.iter().for_each(|&sample| self.threads.update(tick.at, sample));
            if self.selection.has_moment(tick.at) {
                self.stack_counts += self.threads.stack_counts;
            }
            (self.at, self.span) = (tick.at, span.start.max(stretch.start)..span.end.min(stretch.end));
            let seconds = self.span.end - self.span.start;
            if seconds > 0.0 {
                self.book_tick(&mut candidates, seconds);
                left -= seconds;
            }
        }
        let suspended = run.end.as_ref().map_or(0.0, |end| end.suspended.seconds()).min(left);
        for (cost, seconds) in [(Cost::Suspended, suspended), (Cost::Unsampled, left - suspended)] {
            if seconds > ROUNDING && self.selection.threads.is_none() && self.selection.has_stack(None) {
                self.entries.entry(((CudaPath::None, cost, None, None), None)).or_default().seconds += seconds;
            }
        }
        for capture in &run.stack_captures {
            if self.threads.is_selected(capture.thread) && self.selection.has_moment(capture.at) {
                self.stack_counts.count(capture.stack.map(|stack| self.observations.stacks.get(stack)));
            }
        }
    }

    fn add(&mut self, key @ (path, cost, stack, _): LedgerEntryKey, seconds: f64, switches: f64) {
        if seconds > 0.0 && self.selection.has_stack(stack) {
            let requested_by = stack.and_then(|stack| self.threads.requester_of(stack));
            let sums = self.entries.entry((key, requested_by)).or_default();
            sums.seconds += seconds;
            sums.switches += switches;
            sums.samples += seconds / self.observations.run.interval_at(self.at).interval.seconds();
            self.timeline.add(&self.span, SliceEntryKey { path, cost, stack, requested_by }, seconds);
        }
    }

    /// `candidates` is a buffer that is reused from tick to tick.
    fn book_tick(&mut self, candidates: &mut Vec<ThreadAtTick<'a>>, seconds: f64) {
        let LedgerInputs { roles, debugger_state, .. } = self.observations;
        candidates.clear();
        candidates.extend(self.threads.candidates(self.at));
        let are_all_held = candidates.iter().all(|candidate| matches!(candidate.sample.state, ThreadState::Held(_)));
        let command = debugger_state.command_at(self.at);
        let in_stop =
            self.prompt.cost_at(self.at, self.observations, candidates, self.threads.debuggers_threads(), command);
        let stacks = self.threads.debuggers_threads().filter_map(|sample| self.observations.stack_of(sample, self.at));
        self.activity = stacks.fold(DebuggerActivity::default(), |all, (_, class)| all | class.debugger_activity);
        let is_suspended = |sample: &Sample| sample.state == ThreadState::Suspended;
        let set_aside = match () {
            () if candidates.is_empty() && self.selection.threads.is_some() => return,
            () if are_all_held && self.threads.debuggers_threads().any(is_suspended) => Some(Cost::Suspended),
            () if in_stop == Some(Cost::Prompt) => Some(Cost::Prompt),
            () if candidates.is_empty() => Some(if roles.is_debugged { Cost::Startup } else { Cost::Unknown }),
            () => None,
        };
        if let Some(command) = command.filter(|_| matches!(set_aside, None | Some(Cost::Startup))) {
            // A thread that is stepped also runs for a moment at each step.
            let is_stepped = self.observations.stops.nearest(self.at).is_some()
                || command.place.is_some() && self.is_debugger_busy();
            self.command_times.add(command, self.activity, are_all_held || is_stepped, seconds);
        }
        self.command_before_gap = command.or(self.command_before_gap.filter(|_| in_stop == Some(Cost::Command)));
        if let (None, Some(previous)) = (command, self.command_before_gap) {
            self.command_times.add(previous, self.activity, true, seconds);
        }
        match set_aside {
            Some(Cost::Startup) => return self.book_startup(seconds),
            Some(cost) => return self.add((CudaPath::None, cost, None, None), seconds, 0.0),
            None => keep_those_that_share_the_tick(candidates),
        }
        let (seconds, mut is_measured) = (seconds / candidates.len() as f64, false);
        for candidate in
            candidates.iter().filter(|candidate| self.selection.has_stack(candidate.stack.map(|(stack, _)| stack)))
        {
            let cost = self.book_thread(candidate, seconds, in_stop == Some(Cost::Command));
            is_measured |= !cost.is_set_aside();
            if matches!(cost, Cost::Command | Cost::Stopped | Cost::Backend) {
                self.book_debugger_run_time(cost, seconds);
            }
        }
        self.samples += u64::from(is_measured);
    }

    fn is_debugger_busy(&self) -> bool {
        self.threads.debuggers_threads().any(|sample| sample.state == ThreadState::Running)
    }

    /// Books one thread's part of the tick, and returns the cost that its state stands for.
    fn book_thread(&mut self, candidate: &ThreadAtTick, mut seconds: f64, is_in_command: bool) -> Cost {
        let (ThreadAtTick { sample, since, .. }, LedgerInputs { stops, histories, debugger_state, .. }, at) =
            (*candidate, self.observations, self.at);
        let ((stack, class), path) = (candidate.stack.unzip(), candidate.path());
        let history = &histories[sample.thread.index()];
        let run = self.observations.run;
        let (window, fault) = (history.window(run, at), || history.fault_near(run, at));
        let (cost, detail) = match sample.state {
            ThreadState::Suspended => (Cost::Suspended, None),
            ThreadState::Held(_) if class.is_some_and(|class| class.is_loading_program) => {
                self.book_startup(seconds);
                return Cost::Startup;
            }
            ThreadState::Held(_) => {
                // The stop was told from the sample's own stack, which may lack the Python frames that `stack` has.
                let with_python = |stop: StopReasonAndStack| match stop.stack == sample.stack {
                    true => StopReasonAndStack { stack: sample.stack.and(stack), ..stop },
                    false => stop,
                };
                let shown = stops.explain(since, sample.stack).map(with_python);
                if is_in_command {
                    // After a stop on the GPU, the host's stack is not where the user looks.
                    let stack = shown.filter(|stop| stop.reason == StopReason::Breakpoint).and_then(|stop| stop.stack);
                    let stop =
                        StopReasonAndStack { reason: debugger_state.reason_in_command(at, self.activity), stack };
                    self.add((CudaPath::None, Cost::Command, stack, Some(LedgerEntryDetail::Stop(stop))), seconds, 0.0);
                    return Cost::Command;
                }
                (Cost::Stopped, self.stop_detail(shown, stack))
            }
            ThreadState::Observed => (Cost::Observer, None),
            ThreadState::Asleep(_) | ThreadState::Gone => {
                let fault = (sample.state == ThreadState::Asleep(WaitKind::Fault))
                    .then(|| fault().unwrap_or(PageFaultKind::Ordinary));
                (class.map_or(Cost::Blocked, |class| Cost::on_stack(class, false)), fault.map(LedgerEntryDetail::Fault))
            }
            ThreadState::Running => {
                let after_stop =
                    window.waits_follow_stops().then(|| self.stop_detail(stops.nearest(at), stack)).flatten();
                let why_queued = after_stop.or(window.is_contended().then_some(LedgerEntryDetail::Contention));
                self.add((path, Cost::Observer, stack, None), seconds * window.observer_share(), 0.0);
                self.add((path, Cost::Queued, stack, why_queued), seconds * window.queued_share(), 0.0);
                seconds *= 1.0 - window.observer_share() - window.queued_share();
                (
                    class.map_or(Cost::Unknown, |class| Cost::on_stack(class, true)),
                    fault().map(LedgerEntryDetail::Fault),
                )
            }
        };
        let is_new_halt = since == at && matches!(sample.state, ThreadState::Held(_) | ThreadState::Asleep(_));
        let path = if cost.is_set_aside() { CudaPath::None } else { path };
        self.add((path, cost, stack, detail), seconds, if is_new_halt { window.switches_per_halt() } else { 0.0 });
        cost
    }

    /// Corrects the stop that the program's threads show by what the debugger is doing.
    fn stop_detail(&self, shown: Option<StopReasonAndStack>, stack: Option<StackId>) -> Option<LedgerEntryDetail> {
        let line = shown.and_then(|stop| self.observations.stacks.get(stop.stack?).site.as_ref()?.source.as_deref());
        let reason = self.observations.debugger_state.reason_for_stop(
            self.at,
            shown.map(|stop| stop.reason),
            line,
            self.activity,
        )?;
        Some(LedgerEntryDetail::Stop(StopReasonAndStack { reason, stack: shown.map_or(stack, |stop| stop.stack) }))
    }

    /// Books time before the program runs. A debugger that computes then is reading symbols, unless it runs a script.
    fn book_startup(&mut self, seconds: f64) {
        let (observations @ LedgerInputs { run, roles, histories, .. }, at) = (self.observations, self.at);
        let reads_symbols = |sample: &&Sample| {
            sample.state == ThreadState::Running
                && roles.is_debugger_itself(run, run.threads[sample.thread.index()].process)
                && !observations.stack_of(sample, at).is_some_and(|(_, class)| class.debugger_activity.runs_python)
        };
        let computing = (self.threads.debuggers_threads().filter(reads_symbols))
            .map(|sample| 1.0 - histories[sample.thread.index()].window(run, at).queued_share())
            .fold(0.0, f64::max);
        let (reason, share) = match self.activity {
            DebuggerActivity { asks_debuginfod: true, .. } => (StopReason::Debuginfod, 1.0),
            DebuggerActivity { reads_remote_file: true, .. } => (StopReason::RemoteFile, 1.0),
            _ => (StopReason::SymbolLoad, computing),
        };
        let detail = LedgerEntryDetail::Stop(StopReasonAndStack { reason, stack: None });
        self.add((CudaPath::None, Cost::Startup, None, Some(detail)), seconds * share, 0.0);
        self.add((CudaPath::None, Cost::Startup, None, None), seconds * (1.0 - share), 0.0);
    }

    /// Notes which of the debugger's processes were running while the program's time went to `cost`.
    fn book_debugger_run_time(&mut self, cost: Cost, seconds: f64) {
        for sample in self.threads.debugging_threads().filter(|sample| sample.state == ThreadState::Running) {
            let process = self.observations.run.threads[sample.thread.index()].process;
            *self.debugger_run_times.entry((cost, process)).or_default() += seconds;
        }
    }
}
