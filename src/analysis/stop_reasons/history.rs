//! Why the debugger held the program at each moment.
//!
//! Most samples of a held thread show no reason. The kernel hides a stop's signal once the debugger has collected it,
//! and in all-stop mode most threads are held only because another one stopped. So a sample without a reason takes
//! the reason of a sample that is near it in time or at the same instruction.

use super::possible::DebuggerStopFeaturesInUse;
use super::reason::{StopReason, StopReasonAndStack, shown_by};
use crate::analysis::nearest::{nearest, reach_at};
use crate::analysis::ranked;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{
    DEBUGGER_STACK_REACH, FEWEST_INTERLEAVINGS, INTERLEAVING_REACH, LONG_LIBRARY_LOAD, NEIGHBOURING_STOP_REACH,
    NEIGHBOURING_STOPS, PENDING_SIGNAL_REACH, STEPS_PER_BREAKPOINT_WHEN_STEPPING, STOP_REASON_REACH,
    STOPS_PER_INTERLEAVING,
};
use crate::cuda::CudaPath;
use crate::debugger::DebuggerSettingsAndBreakpoints;
use crate::debugger::gdb_command_text::{CommandKind, kind_of};
use crate::recording::{
    ElfAddress, Frame, LONGEST_INSTRUCTION, Micros, ModuleId, ObservedStopKind, Run, SignalNumber, StackId, ThreadId,
};
use std::collections::BTreeMap;

type ModuleIdAndElfAddress = (Option<ModuleId>, ElfAddress);

/// The stops of one run whose reason could be seen. All lists are in order of time.
pub struct DebuggerStopHistory<'a, 'r> {
    run: &'r Run,
    stacks: &'a ClassifiedStacks<'r>,
    possible: DebuggerStopFeaturesInUse,
    seen: Vec<(Micros, StopReasonAndStack)>,
    /// What a stop at an instruction has meant most often.
    by_instruction: BTreeMap<ModuleIdAndElfAddress, StopReasonAndStack>,
    pending: Vec<(Micros, SignalNumber)>,
    /// When the debugger was seen loading a module, and stepping over a breakpoint.
    module_load_times: Vec<(Micros, ())>,
    step_over_times: Vec<(Micros, ())>,
}

impl<'a, 'r> DebuggerStopHistory<'a, 'r> {
    pub fn of(run: &'r Run, roles: &ProcessRoles, stacks: &'a ClassifiedStacks<'r>) -> Self {
        let (seen, by_instruction, pending, module_load_times, step_over_times) = Default::default();
        let debugger = roles.debugger.and_then(crate::debugger::by_kind);
        let possible = DebuggerStopFeaturesInUse::of(&DebuggerSettingsAndBreakpoints::new(run, debugger));
        let mut stops =
            Self { run, stacks, possible, seen, by_instruction, pending, module_load_times, step_over_times };
        let role = |thread: ThreadId| roles.role(run.threads[thread.index()].process);
        let samples = || run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample)));
        let is_nvidias = |stack| stacks.get(stack).in_driver || stacks.get(stack).in_backend;
        let has_backend = samples().filter_map(|(_, sample)| sample.stack).any(is_nvidias);
        // `open` has, for each thread that is still stopped, the index of that stop in `seen`.
        let (mut open, mut has_breakpoint) = (BTreeMap::new(), Vec::new());
        for (at, sample) in samples().filter(|(_, sample)| role(sample.thread) == RoleInRun::Program) {
            open.remove(&sample.thread).into_iter().for_each(|index| stops.close(index, at));
            // In a stop that began before dbgprof attached, the user may have been at the prompt for a long time.
            let is_stale =
                |reason| run.start.attached_to.is_some() && at == run.ticks[0].at && reason != StopReason::LibraryLoad;
            if let Some(reason) = shown_by(sample, debugger, has_backend, stacks).filter(|&reason| !is_stale(reason)) {
                open.insert(sample.thread, stops.seen.len());
                stops.seen.push((at, StopReasonAndStack { reason, stack: sample.stack }));
                has_breakpoint.push(sample.trap == Some(ObservedStopKind::Breakpoint) && sample.stack.is_some());
            } else if let Some(ObservedStopKind::Pending(signal)) =
                sample.trap.filter(|&trap| trap != ObservedStopKind::Pending(SignalNumber::CHILD))
            {
                stops.pending.push((at, signal));
            }
        }
        open.into_values().for_each(|index| stops.close(index, run.wall()));
        stops.join_steps_to_breakpoints(&has_breakpoint);
        stops.seen.retain(|(_, stop)| possible.allow(stop.reason));
        stops.by_instruction.retain(|_, stop| possible.allow(stop.reason));

        let captured = run.stack_captures.iter().map(|capture| (capture.at, capture.thread, capture.stack));
        let debuggers = samples().map(|(at, sample)| (at, sample.thread, sample.stack)).chain(captured);
        for (at, _, stack) in debuggers.filter(|&(_, thread, _)| role(thread) == RoleInRun::Debugger) {
            let Some(class) = stack.map(|stack| stacks.get(stack)) else { continue };
            stops.module_load_times.extend(class.debugger_activity.loads_module.then_some((at, ())));
            stops.step_over_times.extend(class.debugger_activity.steps_over_breakpoint.then_some((at, ())));
        }
        stops.module_load_times.sort_unstable();
        stops.step_over_times.sort_unstable();
        stops
    }

    fn close(&mut self, index: usize, now: Micros) {
        let (began, stop) = &mut self.seen[index];
        if stop.reason == StopReason::LibraryLoad && now - *began >= LONG_LIBRARY_LOAD {
            stop.reason = StopReason::SymbolLoad;
        }
    }

    /// The instructions of a stack's frames, the innermost first.
    fn instructions(&self, stack: Option<StackId>) -> impl Iterator<Item = ModuleIdAndElfAddress> + use<'r> {
        let recording = self.stacks.recording;
        let frames = stack.into_iter().flat_map(move |stack| recording.stacks[stack.index()].frames.iter().rev());
        frames.map(|id| &recording.frames[id.index()]).map(|frame| (frame.module, frame.address))
    }

    /// A debugger takes one single step to get past each breakpoint, with the instruction in place or copied elsewhere.
    /// This gives such a step the breakpoint's reason. It also corrects stops in the loader of a thread that is being
    /// stepped all the time, since those load no library.
    fn join_steps_to_breakpoints(&mut self, has_breakpoint: &[bool]) {
        let breakpoints =
            self.seen.iter().zip(has_breakpoint).filter(|(_, has)| **has).map(|((_, stop), _)| (*stop, 1.0));
        for (stop, _) in ranked(breakpoints) {
            let mut instructions = self.instructions(stop.stack);
            let (leaf, caller) = (instructions.next(), instructions.next());
            let next = leaf
                .into_iter()
                .flat_map(|(module, at)| (0..=LONGEST_INSTRUCTION as i64).map(move |by| (module, at.offset(by))));
            for instruction in next.chain(caller.map(|(module, call_end)| (module, call_end.offset(1)))) {
                self.by_instruction.entry(instruction).or_insert(stop);
            }
        }
        let seen = self.seen.clone();
        for (index, &(at, stop)) in seen.iter().enumerate().filter(|&(index, _)| !has_breakpoint[index]) {
            let around = (index.saturating_sub(NEIGHBOURING_STOPS)..seen.len().min(index + NEIGHBOURING_STOPS + 1))
                .filter(|&other| seen[other].0.distance(at) <= NEIGHBOURING_STOP_REACH);
            let steps = around.clone().filter(|&other| seen[other].1.reason == StopReason::Step).count();
            let breakpoints = around.filter(|&other| has_breakpoint[other]);
            let is_stepped = steps > STEPS_PER_BREAKPOINT_WHEN_STEPPING * breakpoints.clone().count();
            let closest = breakpoints.min_by_key(|&other| seen[other].0.distance(at)).map(|other| seen[other].1);
            self.seen[index].1 = match stop.reason {
                StopReason::Breakpoint => closest,
                StopReason::Step => self
                    .usual_at(stop.stack)
                    .or(closest.filter(|closest| !is_stepped && self.is_a_jump_from(closest, &stop))),
                StopReason::LibraryLoad if is_stepped && steps > 1 => {
                    Some(StopReasonAndStack { reason: StopReason::Step, ..stop })
                }
                _ => None,
            }
            .unwrap_or(stop);
        }
        let votes =
            self.seen.iter().filter_map(|(_, stop)| Some(((self.instructions(stop.stack).next()?, stop.reason), 1.0)));
        for ((instruction, reason), _) in ranked(votes) {
            self.by_instruction.entry(instruction).or_insert(StopReasonAndStack { reason, stack: None });
        }
    }

    /// Whether the step is in the breakpoint's function, or at the start of one that it calls.
    fn is_a_jump_from(&self, breakpoint: &StopReasonAndStack, step: &StopReasonAndStack) -> bool {
        let recording = self.stacks.recording;
        let frames = |stop: &StopReasonAndStack| {
            stop.stack
                .into_iter()
                .flat_map(|stack| recording.stacks[stack.index()].frames.iter().rev())
                .map(|id| &recording.frames[id.index()])
        };
        let (Some(from), Some(to)) = (frames(breakpoint).next(), frames(step).next()) else { return true };
        let is_there = |frame: &Frame| (frame.module, frame.start) == (from.module, from.start);
        is_there(to) || (to.start == Some(to.address) && frames(step).nth(1).is_some_and(is_there))
    }

    /// Whether stops of different kinds take turns. The count of switches cannot then be divided among them.
    pub fn are_interleaved(&self) -> bool {
        let kind =
            |reason| if reason == StopReason::Signal(SignalNumber::CHILD) { StopReason::NewProcess } else { reason };
        let changes = self
            .seen
            .windows(2)
            .filter(|pair| {
                kind(pair[0].1.reason) != kind(pair[1].1.reason)
                    && pair[1].0 - pair[0].0 < reach_at(self.run, pair[0].0, INTERLEAVING_REACH)
            })
            .count();
        changes > FEWEST_INTERLEAVINGS.max(self.seen.len() / STOPS_PER_INTERLEAVING)
    }

    fn usual_at(&self, stack: Option<StackId>) -> Option<StopReasonAndStack> {
        let usual = self.by_instruction.get(&self.instructions(stack).next()?)?;
        Some(StopReasonAndStack { stack: usual.stack.or(stack), ..*usual })
    }

    /// The stops of a stepping command take no reason from before that command, such as the start's library loads.
    pub fn nearest(&self, at: Micros) -> Option<StopReasonAndStack> {
        let changes = &self.run.session.commands;
        let current = changes[..changes.partition_point(|change| change.at <= at)].last();
        let step = current.filter(|it| it.command.as_ref().is_some_and(|it| kind_of(&it.text) == CommandKind::Step));
        let first = step.map_or(0, |step| self.seen.partition_point(|&(seen, _)| seen < step.at));
        nearest(&self.seen[first..], at, reach_at(self.run, at, STOP_REASON_REACH))
    }

    /// Why the backend would call the debugger during a launch. If nothing makes it stop at launches, the kernel's module
    /// is being loaded lazily.
    fn reason_in_launch(&self) -> Option<StopReason> {
        match self.possible.allow(StopReason::LaunchEvent) {
            true => Some(StopReason::LaunchEvent),
            false => (!self.possible.breakpoints && !self.possible.watchpoints).then_some(StopReason::ModuleLoad),
        }
    }

    /// The most likely reason for a stop in which a thread was first seen at `since`, on `stack`.
    pub fn explain(&self, since: Micros, stack: Option<StackId>) -> Option<StopReasonAndStack> {
        let at_once = &self.seen
            [self.seen.partition_point(|(at, _)| *at < since)..self.seen.partition_point(|(at, _)| *at <= since)];
        if let Some(&(_, stop)) = at_once.iter().find(|(_, stop)| stop.stack == stack).or(at_once.first()) {
            return Some(stop);
        }
        // cuda-gdb stops a thread that waits in its backend wherever that wait is, so the instruction says nothing.
        let in_backend = stack.map(|stack| self.stacks.get(stack)).filter(|class| class.in_backend);
        if let (None, Some(usual)) = (in_backend, self.usual_at(stack)) {
            return Some(usual);
        }
        let is_near = |times, reach| nearest(times, since, reach).is_some();
        let pending = |reach| nearest(&self.pending, since, reach).map(StopReason::Signal);
        let reason = match in_backend {
            Some(class) if class.loads_module || is_near(&self.module_load_times, DEBUGGER_STACK_REACH) => {
                Some(StopReason::ModuleLoad)
            }
            _ if self.possible.allow(StopReason::DeviceBreakpoint)
                && self.nearest(since).is_none()
                && is_near(&self.step_over_times, STOP_REASON_REACH) =>
            {
                Some(StopReason::DeviceBreakpoint)
            }
            Some(class) if class.path == CudaPath::Launch => pending(DEBUGGER_STACK_REACH).or(self.reason_in_launch()),
            _ => pending(Micros(0)),
        };
        let here = |reason| StopReasonAndStack { reason, stack };
        reason.map(here).or(self.nearest(since)).or(pending(reach_at(self.run, since, PENDING_SIGNAL_REACH)).map(here))
    }
}
