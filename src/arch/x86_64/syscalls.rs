//! What dbgprof needs to know about x86-64 system calls.

use super::registers::UserRegisters;

/// A seccomp filter knows the processor by this value.
pub const AUDIT_ARCHITECTURE: u32 = 0xc000_003e;

/// The kernel's ERESTARTNOHAND, which restarts the call unless a signal handler runs. User code never sees this result.
pub(super) const RESTART_UNLESS_HANDLED: i64 = -514;
const RESTART_ALWAYS: i64 = -513;
const RESTART_IF_ASKED: i64 = -512;
const RESTART_WITH_SAVED_TIMEOUT: i64 = -516;
pub(super) const INTERRUPTED: i64 = -(libc::EINTR as i64);
const SYS_IO_PGETEVENTS: i64 = 333;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syscall(i64);

/// What a blocking system call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyscallWaitKind {
    ForChild,
    OnFutex,
    ForTimeOrSignal,
    /// The first two arguments are an array of `pollfd` and its length.
    InPoll,
    /// The first two arguments are the number of descriptors and the set to read.
    InSelect,
    /// The first argument is the descriptor.
    InRead,
    ForOtherInput,
}

/// What a system call does that makes a debugger stop its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyscallDebuggerStopCause {
    Forks,
    /// The first argument is the flags.
    ClonesByFlags,
    /// The first argument points to the flags.
    ClonesByStruct,
    /// The call sends the signal that is in the argument with this index.
    Signals {
        argument: usize,
    },
}

/// How a wait is given its timeout. `finish_wait.c` has the same values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeoutForm {
    Milliseconds,
    Timespec,
    /// The kernel writes the time that is left into the structure.
    UpdatedTimespec,
    UpdatedTimeval,
}

impl TimeoutForm {
    pub fn is_updated(self) -> bool {
        matches!(self, Self::UpdatedTimespec | Self::UpdatedTimeval)
    }
}

impl Syscall {
    /// The kernel writes a negative number for "not in a system call".
    pub fn from_number(number: i64) -> Option<Self> {
        (number >= 0).then_some(Self(number))
    }

    /// Whether this is `restart_syscall`, which the kernel puts in the place of a timed wait that a stop has
    /// interrupted.
    pub fn is_restart(self) -> bool {
        self.0 == libc::SYS_restart_syscall
    }

    pub fn number(self) -> i64 {
        self.0
    }

    /// Whether the call starts a thread or a process, and returns in that too. `vfork` does not count, since its child
    /// has neither its own memory nor its own stack.
    pub fn starts_thread_or_fork(self) -> bool {
        [libc::SYS_clone, libc::SYS_clone3, libc::SYS_fork].contains(&self.0)
    }

    /// The index and the form of the timeout, for the waits of which the kernel does not keep the deadline.
    pub fn timeout_argument(self) -> Option<(usize, TimeoutForm)> {
        use libc::*;
        #[allow(non_upper_case_globals)]
        Some(match self.0 {
            SYS_epoll_wait | SYS_epoll_pwait => (3, TimeoutForm::Milliseconds),
            SYS_rt_sigtimedwait => (2, TimeoutForm::Timespec),
            SYS_epoll_pwait2 | SYS_semtimedop => (3, TimeoutForm::Timespec),
            SYS_io_getevents | SYS_IO_PGETEVENTS => (4, TimeoutForm::Timespec),
            SYS_ppoll => (2, TimeoutForm::UpdatedTimespec),
            SYS_pselect6 => (4, TimeoutForm::UpdatedTimespec),
            SYS_select => (4, TimeoutForm::UpdatedTimeval),
            _ => return None,
        })
    }

    /// Whether this is `rt_sigtimedwait`. Its first argument points to the awaited signals, and /proc shows those as
    /// unblocked during the wait.
    pub fn awaits_signals(self) -> bool {
        self.0 == libc::SYS_rt_sigtimedwait
    }

    pub fn wait_kind(self) -> Option<SyscallWaitKind> {
        use libc::*;
        #[allow(non_upper_case_globals)]
        Some(match self.0 {
            SYS_wait4 | SYS_waitid => SyscallWaitKind::ForChild,
            SYS_futex | SYS_futex_waitv | SYS_semop | SYS_semtimedop => SyscallWaitKind::OnFutex,
            SYS_nanosleep | SYS_clock_nanosleep | SYS_pause | SYS_rt_sigsuspend | SYS_rt_sigtimedwait
            | SYS_restart_syscall => SyscallWaitKind::ForTimeOrSignal,
            SYS_poll | SYS_ppoll => SyscallWaitKind::InPoll,
            SYS_select | SYS_pselect6 => SyscallWaitKind::InSelect,
            SYS_read | SYS_readv => SyscallWaitKind::InRead,
            SYS_epoll_wait | SYS_epoll_pwait | SYS_epoll_pwait2 | SYS_recvfrom | SYS_recvmsg | SYS_accept
            | SYS_accept4 => SyscallWaitKind::ForOtherInput,
            _ => return None,
        })
    }

    pub fn effect(self) -> Option<SyscallDebuggerStopCause> {
        use libc::*;
        #[allow(non_upper_case_globals)]
        Some(match self.0 {
            SYS_fork | SYS_vfork => SyscallDebuggerStopCause::Forks,
            SYS_clone => SyscallDebuggerStopCause::ClonesByFlags,
            SYS_clone3 => SyscallDebuggerStopCause::ClonesByStruct,
            SYS_kill | SYS_tkill | SYS_rt_sigqueueinfo => SyscallDebuggerStopCause::Signals { argument: 1 },
            SYS_tgkill | SYS_rt_tgsigqueueinfo => SyscallDebuggerStopCause::Signals { argument: 2 },
            _ => return None,
        })
    }

    /// Whether this is a call that any ptrace stop can fail with EINTR, and that has done nothing when it fails in this
    /// way. `close` must never be listed, because its descriptor is gone even after EINTR.
    fn is_safe_to_repeat(self) -> bool {
        use libc::*;
        [
            SYS_epoll_wait,
            SYS_epoll_pwait,
            SYS_epoll_pwait2,
            SYS_rt_sigtimedwait,
            SYS_semop,
            SYS_semtimedop,
            SYS_read,
            SYS_readv,
            SYS_recvfrom,
            SYS_recvmsg,
            SYS_recvmmsg,
            SYS_write,
            SYS_writev,
            SYS_sendto,
            SYS_sendmsg,
            SYS_sendmmsg,
            SYS_pread64,
            SYS_pwrite64,
            SYS_preadv2,
            SYS_pwritev2,
            SYS_splice,
            SYS_sendfile,
            SYS_copy_file_range,
            SYS_accept,
            SYS_accept4,
            SYS_connect,
            SYS_io_getevents,
            SYS_IO_PGETEVENTS,
            SYS_io_uring_enter,
        ]
        .contains(&self.0)
    }
}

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

    pub fn syscall_arguments(&self) -> [u64; 6] {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9]
    }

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
        let mut resumed = match self.syscall().map(|_| self.syscall_result()) {
            Some(RESTART_IF_ASKED | RESTART_ALWAYS | RESTART_UNLESS_HANDLED | RESTART_WITH_SAVED_TIMEOUT) => {
                self.before_syscall()
            }
            _ if self.needs_restart() => self.before_syscall(),
            _ => return self.at(self.pc()),
        };
        if self.syscall_result() == RESTART_WITH_SAVED_TIMEOUT {
            resumed.0.rax = libc::SYS_restart_syscall as u64;
        }
        resumed
    }

    /// Whether the thread was waiting in a system call until the stop woke it.
    pub fn was_asleep(&self) -> bool {
        let woken = [INTERRUPTED, RESTART_IF_ASKED, RESTART_UNLESS_HANDLED, RESTART_WITH_SAVED_TIMEOUT];
        self.is_64_bit()
            && self.syscall().and_then(Syscall::wait_kind).is_some()
            && woken.contains(&self.syscall_result())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_that_can_wait_on_a_socket_with_a_timeout_is_repeated() {
        use libc::*;
        assert!(
            [SYS_splice, SYS_sendfile, SYS_preadv2, SYS_pwritev2, SYS_recvmsg]
                .map(Syscall)
                .iter()
                .all(|call| call.is_safe_to_repeat())
        );
        assert!(!Syscall(SYS_close).is_safe_to_repeat());
    }
}
