//! The reasons for which a debugger stops a program, and how one look at a held thread shows them.

use super::{ClassifiedStacks, FunctionCall};
use crate::recording::{DebuggerKind, Sample, StackId, ThreadState, TrapKind};
use crate::sys::signals::SignalNumber;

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
    Syscall,
    Exception,
    Signal(SignalNumber),
    NewThread,
    NewProcess,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DebuggerStop {
    pub reason: StopReason,
    /// Of the thread that caused it.
    pub stack: Option<StackId>,
}

pub fn shown_by(sample: &Sample, debugger: Option<DebuggerKind>, readings: &ClassifiedStacks) -> Option<StopReason> {
    let ThreadState::Held(_) = sample.state else { return None };
    let by_trap = match sample.trap {
        Some(TrapKind::Syscall) => return Some(StopReason::Syscall),
        Some(TrapKind::NewThread) => return Some(StopReason::NewThread),
        Some(TrapKind::NewProcess) => return Some(StopReason::NewProcess),
        // cuda-gdb's own way to get its attention.
        Some(TrapKind::Signal(SignalNumber::URGENT)) if debugger == Some(DebuggerKind::CudaGdb) => None,
        Some(TrapKind::Signal(SignalNumber::WINCH) | TrapKind::Pending(_)) | None => None,
        Some(TrapKind::Signal(signal)) => return Some(StopReason::Signal(signal)),
        Some(TrapKind::Breakpoint) => Some(StopReason::Breakpoint),
        Some(TrapKind::Step) => Some(StopReason::Step),
    };
    let hook = sample.stack.and_then(|stack| readings.get(stack).hook);
    // A thread that is stepped passes through the loader too.
    hook.filter(|&hook| hook != StopReason::LibraryLoad || by_trap != Some(StopReason::Step)).or(by_trap)
}

/// The functions in which debuggers keep breakpoints of their own.
pub fn hook(leaf: &FunctionCall) -> Option<StopReason> {
    Some(match leaf.symbol() {
        Some("cudbgReportDriverApiError") => StopReason::ApiError,
        Some("__jit_debug_register_code") => StopReason::JitRegistration,
        Some("__cxa_throw" | "__cxa_rethrow" | "__cxa_begin_catch") => StopReason::Exception,
        Some("__tls_get_addr") => return None,
        _ if super::zones::is_loader(leaf.module_name()) => StopReason::LibraryLoad,
        _ => return None,
    })
}
