//! Why the debugger held the program at each moment.
//!
//! Most looks at a held thread show no reason: the kernel hides a stop's signal once the debugger has collected it, and
//! in all-stop mode most held threads are bystanders. So those that do show one speak for their neighbours.

use super::cast::{Cast, Part};
use super::reading::Readings;
use super::sightings::nearest;
use super::{Call, Path};
use crate::recording::{DebuggerKind, FrameId, Micros, Run, Sample, StackId, State, ThreadId, Trap};
use crate::sys::signals::SignalNumber;
use std::collections::BTreeMap;

/// How far a reason that was seen speaks for stops that show none.
const REACH: Micros = Micros(250_000);
/// Likewise for a function on the debugger's own stack, which is sampled every 30 ms.
const CLUE_REACH: Micros = Micros(60_000);
/// A library that holds the program for this long is being read, not just noted.
const LONG_LOAD: Micros = Micros(250_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    ApiError,
    LaunchEvent,
    ModuleLoad,
    JitRegistration,
    LibraryLoad,
    SymbolLoad,
    Debuginfod,
    Breakpoint,
    /// The debugger steps over a breakpoint that is in no host thread.
    DeviceBreakpoint,
    /// A single step or a debug register.
    Step,
    Syscall,
    Exception,
    Signal(SignalNumber),
    NewThread,
    NewProcess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stop {
    pub reason: Reason,
    /// Of the thread that caused it.
    pub stack: Option<StackId>,
}

pub struct Stops<'a, 'r> {
    readings: &'a Readings<'r>,
    /// In order of time, as are the two lists of clues.
    seen: Vec<(Micros, Stop)>,
    /// The reason that was seen most often at an instruction.
    by_place: BTreeMap<FrameId, Reason>,
    module_clues: Vec<(Micros, ())>,
    step_over_clues: Vec<(Micros, ())>,
}

impl<'a, 'r> Stops<'a, 'r> {
    pub fn of(run: &Run, cast: &Cast, readings: &'a Readings<'r>) -> Self {
        let mut stops = Self {
            readings,
            seen: Vec::new(),
            by_place: BTreeMap::new(),
            module_clues: Vec::new(),
            step_over_clues: Vec::new(),
        };
        let part = |thread: ThreadId| cast.part(run.threads[thread.index()].process);
        let samples = || run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample)));
        // By thread: the entry of `seen` for the stop that it is still in.
        let mut open = BTreeMap::new();
        for (at, sample) in samples().filter(|(_, sample)| part(sample.thread) == Part::Program) {
            stops.close(open.remove(&sample.thread), at);
            if let Some(reason) = stops.shown_by(sample, cast.debugger) {
                open.insert(sample.thread, stops.seen.len());
                stops.seen.push((at, Stop { reason, stack: sample.stack }));
            }
        }
        open.into_values().for_each(|index| stops.close(Some(index), run.wall()));
        stops.join_steps_to_breakpoints();
        stops.vote_by_place();

        let caught = run.catches.iter().map(|catch| (catch.at, catch.thread, catch.stack));
        let debuggers = samples().map(|(at, sample)| (at, sample.thread, sample.stack)).chain(caught);
        for (at, _, stack) in debuggers.filter(|&(_, thread, _)| part(thread) == Part::Debugger) {
            let Some(reading) = stack.map(|stack| readings.get(stack)) else { continue };
            stops.module_clues.extend(reading.debugger.loads_module.then_some((at, ())));
            stops.step_over_clues.extend(reading.debugger.steps_over_breakpoint.then_some((at, ())));
        }
        stops.module_clues.sort_unstable();
        stops.step_over_clues.sort_unstable();
        stops
    }

    fn close(&mut self, index: Option<usize>, now: Micros) {
        if let Some((began, stop)) = index.map(|index| &mut self.seen[index])
            && stop.reason == Reason::LibraryLoad
            && now - *began >= LONG_LOAD
        {
            stop.reason = Reason::SymbolLoad;
        }
    }

    fn shown_by(&self, sample: &Sample, debugger: Option<DebuggerKind>) -> Option<Reason> {
        let State::Held(_) = sample.state else { return None };
        let by_trap = match sample.trap {
            Some(Trap::Syscall) => return Some(Reason::Syscall),
            Some(Trap::NewThread) => return Some(Reason::NewThread),
            Some(Trap::NewProcess | Trap::Signal(SignalNumber::CHILD)) => return Some(Reason::NewProcess),
            // cuda-gdb's own way to get its attention.
            Some(Trap::Signal(SignalNumber::URGENT)) if debugger == Some(DebuggerKind::CudaGdb) => None,
            Some(Trap::Signal(SignalNumber::WINCH) | Trap::Pending(_)) | None => None,
            Some(Trap::Signal(signal)) => return Some(Reason::Signal(signal)),
            Some(Trap::Breakpoint) => Some(Reason::Breakpoint),
            Some(Trap::Step) => Some(Reason::Step),
        };
        let hook = sample.stack.and_then(|stack| self.readings.get(stack).hook);
        // A thread that is stepped passes through the loader too.
        hook.filter(|&hook| hook != Reason::LibraryLoad || by_trap != Some(Reason::Step)).or(by_trap)
    }

    /// A debugger takes one step to get past each breakpoint, with the instruction in place or copied elsewhere.
    fn join_steps_to_breakpoints(&mut self) {
        const NEIGHBOURS: usize = 8;
        let seen = self.seen.clone();
        let is_breakpoint = |stop: &Stop| {
            stop.stack.is_some()
                && !matches!(
                    stop.reason,
                    Reason::Step | Reason::Syscall | Reason::Signal(_) | Reason::NewThread | Reason::NewProcess
                )
        };
        for (index, (at, stop)) in self.seen.iter_mut().enumerate() {
            let is_copy = stop.reason == Reason::Breakpoint && stop.stack.is_none();
            if is_copy || stop.reason == Reason::Step {
                let around = &seen[index.saturating_sub(NEIGHBOURS)..seen.len().min(index + NEIGHBOURS + 1)];
                let around: Vec<_> = around.iter().filter(|(other, _)| other.distance(*at) <= Micros::SECOND).collect();
                let steps = around.iter().filter(|(_, other)| other.reason == Reason::Step).count();
                let breakpoints = || around.iter().filter(|(_, other)| is_breakpoint(other));
                if is_copy || breakpoints().count() * 4 >= steps {
                    *stop = breakpoints()
                        .min_by_key(|(other, _)| other.distance(*at))
                        .map_or(*stop, |(_, nearest)| *nearest);
                }
            }
        }
    }

    fn vote_by_place(&mut self) {
        let votes = self.seen.iter().filter_map(|(_, stop)| Some(((self.place_of(stop.stack?)?, stop.reason), 1.0)));
        for ((place, reason), _) in super::ranked(votes) {
            self.by_place.entry(place).or_insert(reason);
        }
    }

    fn place_of(&self, stack: StackId) -> Option<FrameId> {
        self.readings.recording.stacks[stack.index()].frames.last().copied()
    }

    /// For a thread that was first seen in its present stop at `since`.
    pub fn explain(&self, since: Micros, stack: Option<StackId>, trap: Option<Trap>) -> Option<Stop> {
        let here = |reason| Stop { reason, stack };
        let at_once = &self.seen
            [self.seen.partition_point(|(at, _)| *at < since)..self.seen.partition_point(|(at, _)| *at <= since)];
        if let Some(&(_, stop)) = at_once.iter().find(|(_, stop)| stop.stack == stack).or(at_once.first()) {
            return Some(stop);
        }
        let reading = stack.map(|stack| self.readings.get(stack));
        let waits_for_backend = reading.is_some_and(|reading| reading.in_backend);
        let by_place = stack.filter(|_| !waits_for_backend).and_then(|stack| self.by_place.get(&self.place_of(stack)?));
        let pending = match trap {
            Some(Trap::Pending(signal)) if signal != SignalNumber::CHILD => Some(Reason::Signal(signal)),
            _ => None,
        };
        let loads_module = reading.is_some_and(|reading| reading.loads_module)
            || nearest(&self.module_clues, since, CLUE_REACH).is_some();
        let neighbour = nearest(&self.seen, since, REACH);
        let steps_on_device = neighbour.is_none() && nearest(&self.step_over_clues, since, REACH).is_some();
        let reason = match by_place.copied() {
            Some(reason) => Some(reason),
            None if waits_for_backend && loads_module => Some(Reason::ModuleLoad),
            None if steps_on_device => Some(Reason::DeviceBreakpoint),
            None => pending.or((waits_for_backend && reading.is_some_and(|reading| reading.path == Path::Launch))
                .then_some(Reason::LaunchEvent)),
        };
        reason.map(here).or(neighbour)
    }
}

/// The functions in which debuggers keep breakpoints of their own.
pub fn hook(leaf: &Call) -> Option<Reason> {
    Some(match leaf.symbol() {
        Some("cudbgReportDriverApiError") => Reason::ApiError,
        Some("__jit_debug_register_code") => Reason::JitRegistration,
        Some("__cxa_throw" | "__cxa_rethrow" | "__cxa_begin_catch") => Reason::Exception,
        _ if super::zones::is_loader(leaf.module_name()) => Reason::LibraryLoad,
        _ => return None,
    })
}
