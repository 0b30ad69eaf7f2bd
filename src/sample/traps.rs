//! Why a debugger holds a thread, as far as that shows from outside.

use super::procfs::{Halt, Stat};
use super::subject::Subject;
use crate::recording::TrapKind;
use crate::sys::operands::LONGEST_INSTRUCTION;
use crate::sys::registers::BREAKPOINT;
use crate::sys::signals::{SignalMask, SignalNumber};
use crate::sys::syscalls::SyscallEffect;
use crate::sys::{Address, memory};
use crate::unwind::MappedCode;

/// Whether the debugger has put a breakpoint instruction at `address`.
pub fn has_breakpoint(subject: &Subject, address: Address) -> bool {
    memory::read_array(subject.tid, address) == Ok([BREAKPOINT])
        && match subject.space.mapped_at(&subject.space.regions(subject.tid), address, subject.tid) {
            Some(MappedCode::File(at)) => at.code.image.loaded(at.address, 1) != [BREAKPOINT],
            _ => false,
        }
}

/// gdb steps over a breakpoint by running a copy of its instruction, which it writes over the program's entry point.
pub fn is_in_displaced_step(subject: &Subject, pc: Address) -> bool {
    const BUFFERS: u64 = 64;
    let Some(MappedCode::File(at)) = subject.space.mapped_at(&subject.space.regions(subject.tid), pc, subject.tid)
    else {
        return false;
    };
    let is_overwritten = |loaded: [u8; LONGEST_INSTRUCTION]| {
        let in_file = at.code.image.loaded(at.address, LONGEST_INSTRUCTION as _);
        loaded.iter().zip(in_file).any(|(byte, original)| byte != original && *byte != BREAKPOINT)
    };
    at.address.0.wrapping_sub(at.code.image.entry.0) < BUFFERS
        && memory::read_array(subject.tid, pc).is_ok_and(is_overwritten)
}

/// The kernel shows a stop's signal only until the debugger has collected it, which is under half of a short stop and
/// next to none of a long one. The thread's system call shows all the time.
pub fn trap_of(subject: &Subject, stat: &Stat, halt: Option<&Halt>) -> Option<TrapKind> {
    const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;
    let by_code = match stat.stop_code {
        SYSCALL_STOP => Some(TrapKind::Syscall),
        libc::SIGTRAP if halt.is_some_and(|halt| halt.syscall.is_none()) => Some(TrapKind::Step),
        0 | libc::SIGTRAP | libc::SIGSTOP | 0x80.. => None,
        signal => Some(TrapKind::Signal(SignalNumber(signal))),
    };
    by_code.or_else(|| by_syscall(subject, halt?)).or_else(|| pending(subject))
}

fn by_syscall(subject: &Subject, halt: &Halt) -> Option<TrapKind> {
    let by_flags =
        |flags: u64| if flags & libc::CLONE_THREAD as u64 == 0 { TrapKind::NewProcess } else { TrapKind::NewThread };
    Some(match halt.syscall?.effect()? {
        SyscallEffect::Forks => TrapKind::NewProcess,
        SyscallEffect::ClonesByFlags => by_flags(halt.arguments[0]),
        SyscallEffect::ClonesByStruct => {
            by_flags(u64::from_ne_bytes(memory::read_array(subject.tid, Address(halt.arguments[0])).ok()?))
        }
        SyscallEffect::Signals { argument } => TrapKind::Signal(SignalNumber(halt.arguments[argument] as i32)),
    })
}

fn pending(subject: &Subject) -> Option<TrapKind> {
    let status = subject.files.status()?;
    let due = SignalMask((status.pending_for_thread.0 | status.pending_for_process.0) & !status.blocked.0);
    // The debugger's own, and dbgprof's.
    let is_machinery = |signal| [libc::SIGSTOP, libc::SIGTRAP, libc::SIGURG, libc::SIGWINCH].contains(&signal);
    (1..=64)
        .filter(|&signal| !is_machinery(signal))
        .map(SignalNumber)
        .find(|&signal| due.contains(signal))
        .map(TrapKind::Pending)
}
