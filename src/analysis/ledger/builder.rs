//! Replays a run's ticks in order, and books the time that each stands for to the threads that share it.

use super::Cost;
use super::command_times::CommandTimeSums;
use super::entry::{LedgerEntry, LedgerEntryDetail, LedgerEntryKey};
use super::filter::FilterWithinRun;
use super::observations::LedgerInputs;
use super::prompt::PromptTracker;
use super::run_ledger::{DebuggerBusyTimeByCost, RunLedger, StackCounts};
use super::run_part::{RunPart, divide};
use super::spans::spans;
use super::thread_at_tick::{ThreadAtTick, keep_those_that_share_the_tick};
use super::threads_at_tick::ThreadsAtTick;
use super::timeline::{CostTimeline, TimelineDetail};
use super::work_done::{WorkDone, warm_up_like};
use crate::analysis::nearest::reach_at;
use crate::analysis::stops::{Stop, StopReason, StopSource};
use crate::analysis::thresholds::JUST_AFTER_A_STOP;
use crate::cuda::CudaPath;
use crate::debugger::DebuggerActivity;
use crate::recording::{
    Micros, ObservedCommand, PageFaultKind, ProcessId, Sample, SignalNumber, StackId, ThreadId, ThreadState, WaitKind,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// What a thread's time at one tick is booked as.
type Booking = (CudaPath, Cost, Option<StackId>, Option<LedgerEntryDetail>);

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
    /// When a thread was last seen held, and why.
    latest_stop: Option<(Micros, StopReason)>,
    command_times: CommandTimeSums<'r>,
    /// The debugger prints a command's answer and reads the next line after it has left the command.
    command_before_gap: Option<&'r ObservedCommand>,
    entries: FxHashMap<(LedgerEntryKey, RunPart), LedgerEntry>,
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
        let is_filtered = selection.is_some();
        let everything = FilterWithinRun::default();
        let selection = selection.unwrap_or(&everything);
        let run = self.run;
        let stretch = selection.stretch(run);
        let interval = run.longest_interval(&stretch);
        let mut builder = LedgerBuilder {
            observations: self,
            selection,
            threads: ThreadsAtTick::new(self, selection.threads.as_deref()),
            at: Micros(0),
            span: 0.0..0.0,
            prompt: PromptTracker::new(run),
            activity: DebuggerActivity::default(),
            latest_stop: None,
            command_times: CommandTimeSums::default(),
            command_before_gap: None,
            entries: FxHashMap::default(),
            debugger_run_times: BTreeMap::new(),
            timeline: CostTimeline::new(stretch, interval.seconds(), detail),
            stack_counts: StackCounts::default(),
            samples: 0,
        };
        builder.replay();
        let mut entries: Vec<_> = builder.entries.into_values().collect();
        entries.sort_unstable_by_key(|entry| (entry.key(), entry.part));
        let run_time = |((cost, process), seconds)| DebuggerBusyTimeByCost { cost, process, seconds };
        RunLedger {
            id: self.id,
            run,
            is_filtered,
            program: self.roles.program_name(run).into(),
            python: self.roles.python(run),
            is_debugged: self.roles.is_debugged,
            debugger: self.roles.debugger,
            debugger_facts: self.debugger_facts.clone(),
            work: self.work_done(&entries),
            entries,
            debugger_run_times: builder.debugger_run_times.into_iter().map(run_time).collect(),
            commands: builder.command_times.finish(run.session.first_missed_command.is_some()),
            timeline: builder.timeline,
            stack_counts: builder.stack_counts,
            samples: builder.samples,
            growth: self.growth,
            is_own_by_thread: (0..run.threads.len())
                .map(|index| self.is_programs_own(ThreadId::from_index(index)))
                .collect(),
            has_calls_by_debugger: self.stops.has_calls_by_debugger(),
        }
    }

    fn work_done(&self, entries: &[LedgerEntry]) -> WorkDone<'r> {
        let is_own_code = |entry: &&LedgerEntry| {
            entry.path == CudaPath::None
                && !matches!(entry.detail, Some(LedgerEntryDetail::AtTrap(_)))
                && matches!(entry.cost, Cost::Own | Cost::Allocator | Cost::Unknown)
                && entry.stack.is_none_or(|stack| self.stacks.get(stack).rank_wait.is_none())
        };
        let warm_up = warm_up_like(self.run, self.roles.is_debugged, self.stacks);
        WorkDone {
            own_code: entries.iter().filter(is_own_code).map(|entry| entry.seconds).sum(),
            launch_waits: entries.iter().filter(|entry| entry.is_launch_wait()).map(|entry| entry.switches).sum(),
            trace: self.run.gpu_trace.as_ref().or_else(|| warm_up?.gpu_trace.as_ref()),
            warm_up,
        }
    }
}

impl<'a> LedgerBuilder<'_, 'a, '_> {
    fn replay(&mut self) {
        const ROUNDING: f64 = 1e-7;
        let (run, stretch) = (self.observations.run, self.timeline.stretch.clone());
        let loop_span = self.observations.loop_span.as_ref();
        let mut unbooked: BTreeMap<_, _> = divide(&stretch, loop_span).collect();
        let mut candidates = Vec::new();
        for (tick, span) in spans(run) {
            tick.samples.iter().for_each(|&sample| self.threads.update(tick.at, sample));
            if self.selection.has_moment(tick.at) {
                self.stack_counts += self.threads.stack_counts;
            }
            (self.at, self.span) = (tick.at, span.start.max(stretch.start)..span.end.min(stretch.end));
            let seconds = self.span.end - self.span.start;
            if seconds > 0.0 {
                self.book_tick(&mut candidates, seconds);
                for (part, booked) in divide(&self.span, loop_span) {
                    *unbooked.entry(part).or_default() -= booked;
                }
            }
        }
        // A run that was suspended is not divided.
        let suspended = run.end.as_ref().filter(|_| loop_span.is_none()).map_or(0.0, |end| end.suspended.seconds());
        for (part, left) in unbooked {
            for (cost, seconds) in [(Cost::Suspended, suspended.min(left)), (Cost::Unsampled, left - suspended)] {
                if seconds > ROUNDING && self.selection.threads.is_none() && self.selection.has_stack(None) {
                    let key =
                        LedgerEntryKey { path: CudaPath::None, cost, stack: None, detail: None, requested_by: None };
                    self.entry(key, part).seconds += seconds;
                }
            }
        }
        for capture in &run.stack_captures {
            if self.threads.is_selected(capture.thread) && self.selection.has_moment(capture.at) {
                self.stack_counts.count(capture.stack.map(|stack| self.observations.stacks.get(stack)));
            }
        }
    }

    fn entry(&mut self, key: LedgerEntryKey, part: RunPart) -> &mut LedgerEntry {
        let LedgerEntryKey { path, cost, stack, detail, requested_by } = key;
        let entry = self.entries.entry((key, part)).or_insert(LedgerEntry {
            path,
            cost,
            stack,
            detail,
            requested_by,
            part,
            seconds: 0.0,
            switches: 0.0,
            samples: 0.0,
            first_tick: self.at,
            last_tick: self.at,
        });
        entry.last_tick = self.at;
        entry
    }

    fn add(&mut self, (path, cost, stack, detail): Booking, seconds: f64, switches: f64) {
        if seconds > 0.0 && self.selection.has_stack(stack) {
            let requested_by = stack.and_then(|stack| self.threads.requester_of(stack));
            let key = LedgerEntryKey { path, cost, stack, detail, requested_by };
            let interval = self.observations.run.interval_at(self.at).interval;
            for (part, length) in divide(&self.span, self.observations.loop_span.as_ref()) {
                let share = length / (self.span.end - self.span.start);
                let entry = self.entry(key, part);
                entry.seconds += share * seconds;
                entry.switches += share * switches;
                entry.samples += share * seconds / interval.seconds();
            }
            self.timeline.add(&self.span, key, seconds);
        }
    }

    /// `candidates` is a buffer that is reused from tick to tick.
    fn book_tick(&mut self, candidates: &mut Vec<ThreadAtTick<'a>>, seconds: f64) {
        let LedgerInputs { roles, stops, .. } = self.observations;
        candidates.clear();
        candidates.extend(self.threads.candidates(self.at));
        let are_all_held = candidates.iter().all(|candidate| matches!(candidate.sample.state, ThreadState::Held(_)));
        let command = stops.debugger_state.command_at(self.at);
        let in_stop =
            self.prompt.cost_at(self.at, self.observations, candidates, self.threads.debuggers_threads(), command);
        let stacks = self.threads.debuggers_threads().filter_map(|sample| self.observations.stack_of(sample, self.at));
        self.activity = stacks.map(|(_, class)| class.debugger_activity).collect();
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
            let is_stepped =
                stops.inferred(self.at, None).is_some() || command.place.is_some() && self.is_debugger_busy();
            self.command_times.add(command, self.activity, are_all_held || is_stepped, seconds);
        }
        self.command_before_gap = command.or(self.command_before_gap.filter(|_| in_stop == Some(Cost::Command)));
        if let (None, Some(previous)) = (command, self.command_before_gap) {
            self.command_times.add(previous, self.activity, true, seconds);
        }
        match set_aside {
            Some(Cost::Startup) => return self.book_startup(seconds),
            Some(cost) => {
                let detail = (cost == Cost::Unknown).then_some(LedgerEntryDetail::NoThread);
                return self.add((CudaPath::None, cost, None, detail), seconds, 0.0);
            }
            None => {
                if !are_all_held && stops.is_beside_own_wait(self.at) {
                    candidates.retain(|candidate| !matches!(candidate.sample.state, ThreadState::Held(_)));
                }
                keep_those_that_share_the_tick(candidates);
            }
        }
        let seconds = seconds / candidates.len() as f64;
        let mut is_measured = false;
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
        let ThreadAtTick { sample, since, .. } = *candidate;
        let LedgerInputs { run, stops, histories, .. } = self.observations;
        let at = self.at;
        let (stack, class) = candidate.stack.unzip();
        let path = candidate.path();
        let history = &histories[sample.thread.index()];
        let window = history.window(run, at);
        let fault = || history.fault_near(run, at);
        let (cost, detail) = match sample.state {
            ThreadState::Suspended => (Cost::Suspended, None),
            ThreadState::Held(_) if class.is_some_and(|class| class.is_loading_program) => {
                self.book_startup(seconds);
                return Cost::Startup;
            }
            ThreadState::Held(_) => {
                // The stop was told from the sample's own stack, which may lack the Python frames that `stack` has.
                let with_python = |stop: Stop| match stop.stack == sample.stack {
                    true => Stop { stack: sample.stack.and(stack), ..stop },
                    false => stop,
                };
                if is_in_command {
                    // After a stop on the GPU, the host's stack is not where the user looks.
                    let stack = stops.breakpoint_of(since, sample.stack).and_then(|stop| with_python(stop).stack);
                    let reason = stops.debugger_state.reason_in_command(at, self.activity);
                    let detail = LedgerEntryDetail::Stop(Stop { reason, source: StopSource::Debugger, stack });
                    self.add((CudaPath::None, Cost::Command, stack, Some(detail)), seconds, 0.0);
                    return Cost::Command;
                }
                let stop = stops.explain(at, since, sample.stack, self.activity);
                self.latest_stop = stop.map(|stop| (at, stop.reason));
                (Cost::Stopped, stop.map(with_python).map(LedgerEntryDetail::Stop))
            }
            ThreadState::Observed => (Cost::Observer, None),
            ThreadState::Asleep(_) | ThreadState::Gone => {
                let detail = match sample.state {
                    ThreadState::Asleep(WaitKind::Fault) => {
                        Some(LedgerEntryDetail::Fault(fault().unwrap_or(PageFaultKind::Ordinary)))
                    }
                    ThreadState::Asleep(WaitKind::Join) => Some(LedgerEntryDetail::Join),
                    _ => None,
                };
                (class.map_or(Cost::Blocked, |class| Cost::on_stack(class, false)), detail)
            }
            ThreadState::Running => {
                let preceding =
                    window.waits_follow_stops().then(|| stops.preceding(at, stack, self.activity)).flatten();
                if let Some(stop) = preceding.filter(|_| history.is_on_its_way_to_a_stop(run, at)) {
                    // The stack that stands in for this tick is of the work between the stops.
                    let detail = Some(LedgerEntryDetail::Stop(stop));
                    let stack = stop.stack.or(stack);
                    self.add((path, Cost::Queued, stack, detail), seconds * window.queued_share(), 0.0);
                    let at_trap = Some(LedgerEntryDetail::AtTrap(stop.reason));
                    self.add((path, Cost::Own, stack, at_trap), seconds * (1.0 - window.queued_share()), 0.0);
                    return Cost::Own;
                }
                let contention = window.is_contended().then_some(LedgerEntryDetail::Contention);
                let why_queued = preceding.map(LedgerEntryDetail::Stop).or(contention);
                self.add((path, Cost::Observer, stack, None), seconds * window.observer_share(), 0.0);
                self.add((path, Cost::Queued, stack, why_queued), seconds * window.queued_share(), 0.0);
                seconds *= 1.0 - window.observer_share() - window.queued_share();
                let between_stops = preceding.map(|stop| match stops.reason_of_instruction(stack) {
                    Some(reason) => LedgerEntryDetail::AtTrap(reason),
                    None => LedgerEntryDetail::BetweenStops(stop.reason),
                });
                // A thread that gives no stack runs too briefly for one.
                let is_just_after =
                    |&(seen, _): &_| stack.is_none() && at - seen <= reach_at(run, at, JUST_AFTER_A_STOP);
                let after_latest = self.latest_stop.filter(is_just_after).map(|(_, reason)| reason);
                let between_stops = between_stops.or(after_latest.map(LedgerEntryDetail::BetweenStops));
                // The page fault that raises a signal is part of that signal's stop.
                let raises_signal = preceding.is_some_and(|stop| stop.reason == StopReason::Signal(SignalNumber::SEGV));
                let detail = fault().filter(|_| !raises_signal).map(LedgerEntryDetail::Fault).or(between_stops);
                (class.map_or(Cost::Unknown, |class| Cost::on_stack(class, true)), detail)
            }
        };
        let is_new_halt = since == at && matches!(sample.state, ThreadState::Held(_) | ThreadState::Asleep(_));
        let path = if cost.is_set_aside() { CudaPath::None } else { path };
        self.add((path, cost, stack, detail), seconds, if is_new_halt { window.switches_per_halt() } else { 0.0 });
        cost
    }

    /// Books time before the program runs. A debugger that computes then is reading symbols, unless it runs a script.
    fn book_startup(&mut self, seconds: f64) {
        let observations @ LedgerInputs { run, roles, histories, .. } = self.observations;
        let at = self.at;
        let reads_symbols = |sample: &&Sample| {
            sample.state == ThreadState::Running
                && roles.is_debugger_itself(run, run.threads[sample.thread.index()].process)
                && !observations
                    .stack_of(sample, at)
                    .is_some_and(|(_, class)| class.debugger_activity.contains(DebuggerActivity::RUNS_PYTHON))
        };
        let computing = (self.threads.debuggers_threads().filter(reads_symbols))
            .map(|sample| 1.0 - histories[sample.thread.index()].window(run, at).queued_share())
            .fold(0.0, f64::max);
        let (reason, share) = match self.activity {
            activity if activity.contains(DebuggerActivity::ASKS_DEBUGINFOD) => (StopReason::Debuginfod, 1.0),
            activity if activity.contains(DebuggerActivity::READS_REMOTE_FILE) => (StopReason::RemoteFile, 1.0),
            _ => (StopReason::SymbolLoad, computing),
        };
        let detail = LedgerEntryDetail::Stop(Stop { reason, source: StopSource::Debugger, stack: None });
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
