//! Finds out why a debugger holds a thread, as far as /proc and the thread's memory show it.

use super::thread::SampledThread;
use crate::arch::registers::BREAKPOINT;
use crate::arch::syscalls::SyscallDebuggerStopCause;
use crate::linux::procfs::{ProcStat, ProcSyscall};
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::linux::{Address, memory};
use crate::recording::ObservedStopKind;
use crate::unwind::MappedCode;

/// Whether the debugger has put a breakpoint instruction at `address`.
pub fn has_breakpoint(thread: &SampledThread, address: Address) -> bool {
    memory::read_array(thread.tid, address) == Ok(BREAKPOINT)
        && match thread.code_at(address) {
            Some(MappedCode::File(at)) => at.module.image.loaded(at.address, BREAKPOINT.len()) != BREAKPOINT,
            _ => false,
        }
}

/// The kernel shows a stop's signal only until the debugger has collected it, which is less than half of a short stop
/// and almost none of a long one. The thread's system call is visible during the whole stop.
pub fn trap_kind_of(
    thread: &SampledThread,
    stat: &ProcStat,
    proc_syscall: Option<&ProcSyscall>,
) -> Option<ObservedStopKind> {
    const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
    let by_code = match stat.stop_code {
        SYSCALL_STOP => Some(ObservedStopKind::Syscall),
        libc::SIGTRAP if proc_syscall.is_some_and(|proc_syscall| proc_syscall.syscall.is_none()) => {
            Some(ObservedStopKind::Step)
        }
        0 | libc::SIGTRAP | libc::SIGSTOP | 0x80.. => None,
        signal => Some(ObservedStopKind::Signal(SignalNumber(signal))),
    };
    by_code.or_else(|| trap_kind_by_syscall(thread, proc_syscall?)).or_else(|| pending_signal_trap(thread))
}

fn trap_kind_by_syscall(thread: &SampledThread, proc_syscall: &ProcSyscall) -> Option<ObservedStopKind> {
    let by_flags = |flags: u64| {
        if flags & libc::CLONE_THREAD as u64 == 0 { ObservedStopKind::NewProcess } else { ObservedStopKind::NewThread }
    };
    Some(match proc_syscall.syscall?.effect()? {
        SyscallDebuggerStopCause::Forks => ObservedStopKind::NewProcess,
        SyscallDebuggerStopCause::ClonesByFlags => by_flags(proc_syscall.arguments[0]),
        SyscallDebuggerStopCause::ClonesByStruct => {
            by_flags(u64::from_ne_bytes(memory::read_array(thread.tid, Address(proc_syscall.arguments[0])).ok()?))
        }
        SyscallDebuggerStopCause::Signals { argument } => {
            ObservedStopKind::Signal(SignalNumber(proc_syscall.arguments[argument] as i32))
        }
    })
}

fn pending_signal_trap(thread: &SampledThread) -> Option<ObservedStopKind> {
    let status = thread.files.status()?;
    let due = SignalMask((status.pending_for_thread.0 | status.pending_for_process.0) & !status.blocked.0);
    // The debugger and dbgprof send these signals themselves.
    let is_sent_by_tools = |signal| [libc::SIGSTOP, libc::SIGTRAP, libc::SIGURG, libc::SIGWINCH].contains(&signal);
    (1..=64)
        .filter(|&signal| !is_sent_by_tools(signal))
        .map(SignalNumber)
        .find(|&signal| due.contains(signal))
        .map(ObservedStopKind::Pending)
}
