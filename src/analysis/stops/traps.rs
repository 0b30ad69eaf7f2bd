//! The reasons that the samples of held threads show by themselves.

use super::reason::{Stop, StopReason, StopSource};
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::analysis::thresholds::LONG_LIBRARY_LOAD;
use crate::debugger::{self, Debugger, DebuggerFacts, InternalBreakpointPurpose};
use crate::recording::{
    ElfAddress, LONGEST_INSTRUCTION, Micros, ModuleId, ObservedStopKind, Run, Sample, SignalNumber, StackId,
    ThreadState,
};
use std::collections::BTreeMap;

pub type Instruction = (Option<ModuleId>, ElfAddress);

#[derive(Default)]
pub(super) struct SeenTraps {
    /// In order of time.
    pub stops: Vec<(Micros, Stop)>,
    /// The signals that a held thread had yet to get, in order of time.
    pub pending_signals: Vec<(Micros, SignalNumber)>,
    /// When a thread had trapped outside its own code, as it does in the debugger's step over a breakpoint.
    pub steps_out_of_line: Vec<(Micros, ())>,
    /// The debugger has called a function of the program, as for a condition.
    pub has_calls_by_debugger: bool,
    /// See [`TrapReader::after_breakpoints`].
    pub after_breakpoints: BTreeMap<Instruction, Stop>,
}

/// The instructions of a stack's frames, the innermost first.
pub fn instructions(stacks: &ClassifiedStacks, stack: Option<StackId>) -> impl Iterator<Item = Instruction> {
    let recording = stacks.recording;
    let frames = stack.into_iter().flat_map(move |stack| recording.stacks[stack.index()].frames.iter().rev());
    frames.map(|id| &recording.frames[id.index()]).map(|frame| (frame.module, frame.address))
}

struct TrapReader<'a> {
    stacks: &'a ClassifiedStacks<'a>,
    debugger: Option<&'static dyn Debugger>,
    /// Whether the run shows any code of NVIDIA's driver.
    has_driver: bool,
    has_conditions: bool,
    /// The instructions at which the single step over each breakpoint can end, with that breakpoint's stop.
    after_breakpoints: BTreeMap<Instruction, Stop>,
}

impl SeenTraps {
    pub fn of(run: &Run, roles: &ProcessRoles, stacks: &ClassifiedStacks, facts: &DebuggerFacts) -> Self {
        let samples = || run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample)));
        let is_programs =
            |sample: &Sample| roles.role(run.threads[sample.thread.index()].process) == RoleInRun::Program;
        let is_nvidias = |stack| stacks.get(stack).in_driver || stacks.get(stack).in_backend;
        let mut observed = facts.observed_breakpoints(run).into_iter().flat_map(|all| all.values());
        let mut reader = TrapReader {
            stacks,
            debugger: roles.debugger.and_then(debugger::by_kind),
            has_driver: samples().filter_map(|(_, sample)| sample.stack).any(is_nvidias),
            has_conditions: observed.any(|entry| entry.condition.is_some()),
            after_breakpoints: BTreeMap::new(),
        };
        for (_, sample) in samples().filter(|(_, sample)| is_programs(sample)) {
            reader.learn_breakpoint(sample);
        }

        let mut traps = Self::default();
        // For each thread that is still held, the index of its stop.
        let mut open = BTreeMap::new();
        for (at, sample) in samples().filter(|(_, sample)| is_programs(sample)) {
            if let Some(index) = open.remove(&sample.thread) {
                traps.end_stop(index, at);
            }
            // In a stop that began before dbgprof attached, the user may have been at the prompt for a long time.
            let began_earlier = run.start.attached_to.is_some() && at == run.ticks[0].at;
            let is_usable = |stop: &Stop| {
                stop.reason.is_possible(facts) && (!began_earlier || stop.reason == StopReason::LibraryLoad)
            };
            if sample.stack.is_none() && sample.trap == Some(ObservedStopKind::Breakpoint) {
                traps.steps_out_of_line.push((at, ()));
            }
            if reader.is_return_to_debugger(sample) {
                traps.has_calls_by_debugger = true;
            } else if let Some(stop) = reader.stop_of(sample).filter(is_usable) {
                open.insert(sample.thread, traps.stops.len());
                traps.stops.push((at, stop));
            } else if let Some(ObservedStopKind::Pending(signal)) = sample.trap
                && signal != SignalNumber::CHILD
            {
                traps.pending_signals.push((at, signal));
            }
        }
        for index in open.into_values() {
            traps.end_stop(index, run.wall());
        }
        Self { after_breakpoints: reader.after_breakpoints, ..traps }
    }

    fn end_stop(&mut self, index: usize, end: Micros) {
        let (began, stop) = &mut self.stops[index];
        if stop.reason == StopReason::LibraryLoad && end - *began >= LONG_LIBRARY_LOAD {
            stop.reason = StopReason::SymbolLoad;
        }
    }
}

impl TrapReader<'_> {
    /// A debugger takes one single step to get past a breakpoint. That step ends at the next instruction, or in the caller.
    fn learn_breakpoint(&mut self, sample: &Sample) {
        let mut frames = instructions(self.stacks, sample.stack);
        let Some((module, breakpoint)) = frames.next().filter(|_| sample.trap == Some(ObservedStopKind::Breakpoint))
        else {
            return;
        };
        let is_known = self.after_breakpoints.contains_key(&(module, breakpoint));
        let Some(stop) = self.stop_of(sample).filter(|_| !is_known) else { return };
        let following = (0..=LONGEST_INSTRUCTION as i64).map(|by| (module, breakpoint.offset(by)));
        let after_return = frames.next().map(|(module, call_end)| (module, call_end.offset(1)));
        for instruction in following.chain(after_return) {
            self.after_breakpoints.entry(instruction).or_insert(stop);
        }
    }

    /// A function that gdb has called returns to a breakpoint on the stack, which cannot be executed and so faults.
    fn is_return_to_debugger(&self, sample: &Sample) -> bool {
        self.has_conditions
            && sample.stack.is_none()
            && sample.trap == Some(ObservedStopKind::Signal(SignalNumber::SEGV))
    }

    fn stop_of(&self, sample: &Sample) -> Option<Stop> {
        let ThreadState::Held(_) = sample.state else { return None };
        let class = sample.stack.map(|stack| self.stacks.get(stack));
        let by_function = class.and_then(reason_for_stop_in);
        let reason = match sample.trap {
            Some(ObservedStopKind::Syscall) => StopReason::Syscall,
            Some(ObservedStopKind::NewThread) => StopReason::NewThread,
            Some(ObservedStopKind::NewProcess) => StopReason::NewProcess,
            Some(ObservedStopKind::Signal(signal)) if !self.is_sent_by_tools(signal, class) => {
                StopReason::Signal(signal)
            }
            Some(ObservedStopKind::Signal(_) | ObservedStopKind::Pending(_)) | None => by_function?,
            // Without a stack, the thread is in a step over a breakpoint that need not be the user's.
            Some(ObservedStopKind::Breakpoint) => by_function.or(class.map(|_| StopReason::Breakpoint))?,
            Some(ObservedStopKind::Step) => {
                // lldb steps over a breakpoint on a call in place, and so ends up in the callee.
                let depth = if self.debugger.is_some() { 1 } else { 2 };
                let mut innermost = instructions(self.stacks, sample.stack).take(depth);
                if let Some(breakpoint) = innermost.find_map(|instruction| self.after_breakpoints.get(&instruction)) {
                    return Some(*breakpoint);
                }
                // A thread that is being single-stepped passes through the loader too, without loading a library.
                by_function.filter(|&reason| reason != StopReason::LibraryLoad).unwrap_or(StopReason::Step)
            }
        };
        Some(Stop { reason, source: StopSource::Trap, stack: sample.stack })
    }

    /// dbgprof stops a debugged thread with SIGWINCH, and cuda-gdb's backend has a signal too. A program can use the backend's
    /// signal itself, as Go does to preempt its own code.
    fn is_sent_by_tools(&self, signal: SignalNumber, class: Option<&StackClassification>) -> bool {
        let is_programs = class.is_some_and(|class| class.sends_signal || (class.in_go && !class.in_driver));
        let is_backends = self.has_driver && self.debugger.is_some_and(|debugger| debugger.is_own_signal(signal));
        signal == SignalNumber::WINCH || (is_backends && !is_programs)
    }
}

/// The reason for a stop in a function where debuggers keep a breakpoint of their own.
fn reason_for_stop_in(stack: &StackClassification) -> Option<StopReason> {
    match stack.internal_breakpoint {
        Some(InternalBreakpointPurpose::ApiError) => Some(StopReason::ApiError),
        Some(InternalBreakpointPurpose::JitRegistration) => Some(StopReason::JitRegistration),
        Some(InternalBreakpointPurpose::Exception) => Some(StopReason::Exception),
        None => stack.ends_in_loader.then_some(StopReason::LibraryLoad),
    }
}
