//! What dbgprof needs to know about each system call.

use libc::*;

/// The kernel's ERESTARTNOHAND, which restarts the call unless a signal handler runs. User code never sees this result.
pub(super) const RESTART_UNLESS_HANDLED: i64 = -514;
pub(super) const RESTART_ALWAYS: i64 = -513;
pub(super) const RESTART_IF_ASKED: i64 = -512;
pub(super) const RESTART_WITH_SAVED_TIMEOUT: i64 = -516;
pub(super) const INTERRUPTED: i64 = -(libc::EINTR as i64);

/// The calls that the libc crate lacks on one of the processors. Arm does not have the older calls at all.
#[allow(non_upper_case_globals)]
pub mod numbers {
    const fn by_processor(on_x86: i64, on_arm: i64) -> i64 {
        if cfg!(target_arch = "x86_64") { on_x86 } else { on_arm }
    }

    pub const SYS_io_pgetevents: i64 = by_processor(333, 292);
    pub const SYS_sendfile: i64 = by_processor(40, 71);
    // No call has a negative number.
    pub const SYS_poll: i64 = by_processor(7, -1);
    pub const SYS_select: i64 = by_processor(23, -2);
    pub const SYS_pause: i64 = by_processor(34, -3);
    pub const SYS_fork: i64 = by_processor(57, -4);
    pub const SYS_vfork: i64 = by_processor(58, -5);
    pub const SYS_epoll_wait: i64 = by_processor(232, -6);
}
use numbers::{SYS_epoll_wait, SYS_fork, SYS_io_pgetevents, SYS_pause, SYS_poll, SYS_select, SYS_sendfile, SYS_vfork};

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
        [libc::SYS_clone, libc::SYS_clone3, SYS_fork].contains(&self.0)
    }

    /// The index and the form of the timeout, for the waits of which the kernel does not keep the deadline.
    pub fn timeout_argument(self) -> Option<(usize, TimeoutForm)> {
        #[allow(non_upper_case_globals)]
        Some(match self.0 {
            SYS_epoll_wait | SYS_epoll_pwait => (3, TimeoutForm::Milliseconds),
            SYS_rt_sigtimedwait => (2, TimeoutForm::Timespec),
            SYS_epoll_pwait2 | SYS_semtimedop => (3, TimeoutForm::Timespec),
            SYS_io_getevents | SYS_io_pgetevents => (4, TimeoutForm::Timespec),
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
    pub(super) fn is_safe_to_repeat(self) -> bool {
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
            SYS_io_pgetevents,
            SYS_io_uring_enter,
        ]
        .contains(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_that_can_wait_on_a_socket_with_a_timeout_is_repeated() {
        assert!(
            [SYS_splice, SYS_sendfile, SYS_preadv2, SYS_pwritev2, SYS_recvmsg]
                .map(Syscall)
                .iter()
                .all(|call| call.is_safe_to_repeat())
        );
        assert!(!Syscall(SYS_close).is_safe_to_repeat());
    }
}
