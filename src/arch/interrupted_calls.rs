//! What a stop has done to a thread's system call, as its registers show it.

use super::syscall_kinds::{
    INTERRUPTED, RESTART_ALWAYS, RESTART_IF_ASKED, RESTART_UNLESS_HANDLED, RESTART_WITH_SAVED_TIMEOUT, Syscall,
};
use crate::arch::registers::UserRegisters;

impl UserRegisters {
    /// Returns the registers with which the kernel makes the interrupted call again, unless a signal handler runs first.
    pub fn restarted(&self) -> Self {
        self.with_result(RESTART_UNLESS_HANDLED as u64)
    }

    pub fn is_restarted_unless_handled(&self) -> bool {
        self.syscall().is_some() && self.syscall_result() == RESTART_UNLESS_HANDLED
    }

    /// Whether the stop made a system call fail that should be restarted instead.
    pub fn needs_restart(&self) -> bool {
        self.is_64_bit()
            && self.syscall_result() == INTERRUPTED
            && self.syscall().is_some_and(Syscall::is_safe_to_repeat)
    }

    /// Returns the registers with which the thread would go on. A system call that the stop interrupted is made again.
    pub fn for_resuming(self) -> Self {
        match self.syscall().map(|_| self.syscall_result()) {
            Some(RESTART_WITH_SAVED_TIMEOUT) => self.before_syscall().with_syscall_number(libc::SYS_restart_syscall),
            Some(RESTART_IF_ASKED | RESTART_ALWAYS | RESTART_UNLESS_HANDLED) => self.before_syscall(),
            _ if self.needs_restart() => self.before_syscall(),
            _ => self.at(self.pc()),
        }
    }

    /// Whether the thread was waiting in a system call until the stop woke it.
    pub fn was_asleep(&self) -> bool {
        let woken = [INTERRUPTED, RESTART_IF_ASKED, RESTART_UNLESS_HANDLED, RESTART_WITH_SAVED_TIMEOUT];
        self.is_64_bit()
            && self.syscall().and_then(Syscall::wait_kind).is_some()
            && woken.contains(&self.syscall_result())
    }
}
