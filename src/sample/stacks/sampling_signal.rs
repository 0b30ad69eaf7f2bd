//! The signal with which a borrow stops a thread, and the signs that the program uses that signal itself.

use crate::arch::injection::SignalInfo;
use crate::arch::syscalls::Syscall;
use crate::linux::procfs::{ProcStatus, ProcSyscall};
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::linux::{Address, Pid, Tid, memory};

/// Programs ignore SIGWINCH by default, and debuggers pass it on silently. cuda-gdb uses SIGURG and SIGTRAP itself.
pub const SAMPLING_SIGNAL: SignalNumber = SignalNumber::WINCH;

pub fn is_sampling_signal(info: SignalInfo) -> bool {
    info.signal == SAMPLING_SIGNAL && info.was_sent_to_thread_by(Pid::own())
}

/// Whether the program itself blocks the signal. libc blocks every signal for a moment around `clone`, but it then
/// blocks its internal signals too, which a program cannot do.
pub fn blocks_sampling_signal(status: &ProcStatus) -> bool {
    status.blocked.contains(SAMPLING_SIGNAL) && !status.blocked.contains(SignalNumber::LIBC_INTERNAL)
}

/// Whether the thread sleeps in `sigwait` with a set that includes the sampling signal.
pub fn awaits_sampling_signal(tid: Tid, proc_syscall: &ProcSyscall) -> bool {
    let awaited =
        || memory::read_array(tid, Address(proc_syscall.arguments[0])).map(u64::from_ne_bytes).map(SignalMask);
    proc_syscall.syscall.is_some_and(Syscall::awaits_signals)
        && awaited().is_ok_and(|set| set.contains(SAMPLING_SIGNAL))
}
