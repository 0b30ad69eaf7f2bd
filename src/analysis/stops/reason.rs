//! The reasons for which a debugger stops a program.

use crate::debugger::cuda_options::{BREAK_ON_LAUNCH, KERNEL_EVENTS, LAUNCH_BACKTRACE};
use crate::debugger::{BreakpointKind, DebuggerFacts};
use crate::recording::{SignalNumber, StackId};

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
    /// The debugger keeps a part of the program stopped, and the rest waits for that part.
    Deadlock(HeldByDeadlock),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HeldByDeadlock {
    Processes,
    Threads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StopSource {
    /// The debugger's command, its breakpoints or its own stack gave the reason.
    Debugger,
    /// The reason showed in the threads that were held at that tick.
    Trap,
    /// The reason is that of another stop.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stop {
    pub reason: StopReason,
    pub source: StopSource,
    /// The stack of the thread that caused the stop.
    pub stack: Option<StackId>,
}

impl StopReason {
    /// Whether the thread has hit a breakpoint, which may be one of the debugger's own.
    pub(super) fn is_at_breakpoint(self) -> bool {
        matches!(self, Self::Breakpoint | Self::Exception | Self::ApiError | Self::JitRegistration | Self::LibraryLoad)
    }

    /// Whether the debugger's lists of breakpoints and options leave this reason open. A stop can look like one of the user's
    /// without being one: the debugger has breakpoints of its own and steps over them, and dbgprof causes system-call stops.
    pub fn is_possible(self, facts: &DebuggerFacts) -> bool {
        let may_be_on = |option| facts.cuda_options.is_on(option) != Some(false);
        let has_breakpoints = || facts.may_have_had(BreakpointKind::Breakpoint);
        let has_catchpoints = || facts.may_have_had(BreakpointKind::Catchpoint);
        match self {
            Self::Breakpoint => has_breakpoints(),
            Self::DeviceBreakpoint => has_breakpoints() || may_be_on(BREAK_ON_LAUNCH),
            Self::Step => facts.may_have_had(BreakpointKind::Watchpoint),
            Self::Syscall => has_catchpoints(),
            Self::Exception => has_catchpoints() || has_breakpoints(),
            Self::LaunchEvent => [BREAK_ON_LAUNCH, KERNEL_EVENTS, LAUNCH_BACKTRACE].into_iter().any(may_be_on),
            _ => true,
        }
    }
}
