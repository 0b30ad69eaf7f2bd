//! The registers of a system call on x86-64.

use super::registers::UserRegisters;

pub use crate::arch::syscall_kinds::{Syscall, SyscallDebuggerStopCause, SyscallWaitKind, TimeoutForm, numbers};

/// A seccomp filter knows the processor by this value.
pub const AUDIT_ARCHITECTURE: u32 = 0xc000_003e;

impl UserRegisters {
    /// The system call from which the thread is returning, if any.
    pub fn syscall(&self) -> Option<Syscall> {
        Syscall::from_number(self.0.orig_rax as i64)
    }

    pub fn syscall_result(&self) -> i64 {
        self.0.rax as i64
    }

    /// The call whose result the thread has. A thread keeps a call's number until it leaves the kernel, even after it has been
    /// rewound to make the call again. It then has that number where the result was, and is no longer where the
    /// `syscall` instruction has said that it returns to.
    pub fn returning_syscall(&self) -> Option<Syscall> {
        self.syscall().filter(|_| self.is_64_bit() && self.0.rcx == self.0.rip)
    }

    /// Whether only the finisher may make the call again. Here the kernel itself shows no call after a signal handler.
    pub fn may_follow_handler(&self) -> bool {
        false
    }

    pub fn syscall_arguments(&self) -> [u64; 6] {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9]
    }

    /// For a thread that stands before a system call.
    pub fn with_syscall_number(self, number: i64) -> Self {
        self.with_result(number as u64)
    }
}
