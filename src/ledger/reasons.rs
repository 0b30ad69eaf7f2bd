//! The reasons for which a debugger stops a program, and how one look at a held thread shows them.

use super::{Call, Readings};
use crate::recording::{DebuggerKind, Sample, StackId, State, Trap};
use crate::sys::signals::SignalNumber;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stop {
    pub reason: Reason,
    /// Of the thread that caused it.
    pub stack: Option<StackId>,
}

pub fn shown_by(sample: &Sample, debugger: Option<DebuggerKind>, readings: &Readings) -> Option<Reason> {
    let State::Held(_) = sample.state else { return None };
    let by_trap = match sample.trap {
        Some(Trap::Syscall) => return Some(Reason::Syscall),
        Some(Trap::NewThread) => return Some(Reason::NewThread),
        Some(Trap::NewProcess) => return Some(Reason::NewProcess),
        // cuda-gdb's own way to get its attention.
        Some(Trap::Signal(SignalNumber::URGENT)) if debugger == Some(DebuggerKind::CudaGdb) => None,
        Some(Trap::Signal(SignalNumber::WINCH) | Trap::Pending(_)) | None => None,
        Some(Trap::Signal(signal)) => return Some(Reason::Signal(signal)),
        Some(Trap::Breakpoint) => Some(Reason::Breakpoint),
        Some(Trap::Step) => Some(Reason::Step),
    };
    let hook = sample.stack.and_then(|stack| readings.get(stack).hook);
    // A thread that is stepped passes through the loader too.
    hook.filter(|&hook| hook != Reason::LibraryLoad || by_trap != Some(Reason::Step)).or(by_trap)
}

/// The functions in which debuggers keep breakpoints of their own.
pub fn hook(leaf: &Call) -> Option<Reason> {
    Some(match leaf.symbol() {
        Some("cudbgReportDriverApiError") => Reason::ApiError,
        Some("__jit_debug_register_code") => Reason::JitRegistration,
        Some("__cxa_throw" | "__cxa_rethrow" | "__cxa_begin_catch") => Reason::Exception,
        Some("__tls_get_addr") => return None,
        _ if super::zones::is_loader(leaf.module_name()) => Reason::LibraryLoad,
        _ => return None,
    })
}
