//! The reasons for which a debugger stops a program, and how one sample of a held thread shows them.

use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::debugger::{Debugger, InternalBreakpointPurpose};
use crate::recording::{ObservedStopKind, Sample, SignalNumber, StackId, ThreadState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StopReason {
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
    /// The single steps of a command such as `next`, on the host or on the GPU.
    Stepping,
    Autostep,
    ProcessRecord,
    BreakpointReset,
    RemoteFile,
    /// A pretty-printer, a hook or the commands of a breakpoint.
    Script,
    /// A command that does not run the program.
    Command,
    Syscall,
    Exception,
    Signal(SignalNumber),
    NewThread,
    NewProcess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StopReasonAndStack {
    pub reason: StopReason,
    /// The stack of the thread that caused the stop.
    pub stack: Option<StackId>,
}

/// The reason that one sample of a held thread shows, if it shows any. `has_backend` says whether the run shows
/// any code of NVIDIA's driver.
pub fn shown_by(
    sample: &Sample,
    debugger: Option<&dyn Debugger>,
    has_backend: bool,
    stacks: &ClassifiedStacks,
) -> Option<StopReason> {
    let ThreadState::Held(_) = sample.state else { return None };
    // A program can use the signal that cuda-gdb's backend sends too, as Go does to preempt its own code.
    let is_programs = sample
        .stack
        .map(|stack| stacks.get(stack))
        .is_some_and(|class| class.sends_signal || (class.in_go && !class.in_driver));
    let is_debuggers =
        |signal| has_backend && !is_programs && debugger.is_some_and(|debugger| debugger.is_own_signal(signal));
    let by_trap = match sample.trap {
        Some(ObservedStopKind::Syscall) => return Some(StopReason::Syscall),
        Some(ObservedStopKind::NewThread) => return Some(StopReason::NewThread),
        Some(ObservedStopKind::NewProcess) => return Some(StopReason::NewProcess),
        Some(ObservedStopKind::Signal(signal)) if is_debuggers(signal) => None,
        // SIGWINCH is the signal with which dbgprof itself stops a debugged thread.
        Some(ObservedStopKind::Signal(SignalNumber::WINCH) | ObservedStopKind::Pending(_)) | None => None,
        Some(ObservedStopKind::Signal(signal)) => return Some(StopReason::Signal(signal)),
        Some(ObservedStopKind::Breakpoint) => Some(StopReason::Breakpoint),
        Some(ObservedStopKind::Step) => Some(StopReason::Step),
    };
    let by_function = sample.stack.and_then(|stack| reason_for_stop_in(stacks.get(stack)));
    // A thread that is being single-stepped passes through the loader too, without loading a library.
    by_function.filter(|&reason| reason != StopReason::LibraryLoad || by_trap != Some(StopReason::Step)).or(by_trap)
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
