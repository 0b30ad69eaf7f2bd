//! Traces a whole process tree for as long as it runs, as `dbgprof reach` does.

use super::ptrace::{request_by_value, set_signal_mask};
use super::signals::{SignalMask, SignalNumber};
use super::wait::{self, ChildTermination, WaitStatus};
use super::{Pid, Tid};
use crate::arch::injection::SignalInfo;
use crate::arch::registers::UserRegisters;
use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};

/// What has happened to a traced thread or to a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceEvent {
    Ended(ChildTermination),
    /// A signal is about to be delivered. It is dropped unless the next resume passes it on.
    Signal(SignalNumber),
    /// The thread is new, was interrupted by dbgprof, or was continued by job control.
    Interrupted,
    StoppedByJobControl,
    Syscall,
    /// The thread has started a thread or a process. After `vfork`, the two processes share their memory.
    Started {
        is_vfork: bool,
    },
    Executed,
    /// The thread is about to end. Its process still has its memory.
    Exiting,
    /// Job control has stopped a child that dbgprof does not trace.
    ChildSuspended,
}

impl TraceEvent {
    fn of(status: WaitStatus) -> Self {
        let status = match status {
            WaitStatus::Ended(termination) => return Self::Ended(termination),
            WaitStatus::Suspended => return Self::ChildSuspended,
            WaitStatus::Stopped(status) => status,
        };
        match (status >> 8, status & 0xff) {
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Interrupted,
            (libc::PTRACE_EVENT_STOP, _) => Self::StoppedByJobControl,
            (libc::PTRACE_EVENT_EXEC, _) => Self::Executed,
            (libc::PTRACE_EVENT_EXIT, _) => Self::Exiting,
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Syscall,
            (0, signal) => Self::Signal(SignalNumber(signal)),
            (event, _) => Self::Started { is_vfork: event == libc::PTRACE_EVENT_VFORK },
        }
    }
}

/// Returns an event of any tracee or child, without waiting.
///
/// A tracee's stop is reported again until it is resumed or held. So its signal is still delivered if dbgprof is killed.
pub fn next_event() -> Option<(Tid, TraceEvent)> {
    let (tid, status) = wait::peek(None)?;
    let event = TraceEvent::of(status);
    if matches!(event, TraceEvent::Ended(_) | TraceEvent::ChildSuspended) {
        wait::collect(tid, event == TraceEvent::ChildSuspended);
    }
    Some((tid, event))
}

/// Traces a process that has one thread, and all threads and processes that it starts from now on.
pub fn trace_tree(pid: Pid) -> nix::Result<()> {
    let starts = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let ends = Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_TRACEEXIT;
    ptrace::seize(pid.into(), starts | ends | Options::PTRACE_O_TRACESYSGOOD)
}

/// Traces only this thread.
pub fn trace_thread(thread: TracedThread) -> nix::Result<()> {
    ptrace::seize(thread.0.into(), Options::PTRACE_O_TRACESYSGOOD)
}

/// A thread of the traced tree. Most methods need it to be stopped, and each fails with ESRCH once it has been killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TracedThread(pub Tid);

impl TracedThread {
    pub fn registers(self) -> nix::Result<UserRegisters> {
        ptrace::getregs(self.0.into()).map(UserRegisters::from_kernel)
    }

    pub fn set_registers(self, registers: &UserRegisters) -> nix::Result<()> {
        ptrace::setregs(self.0.into(), registers.for_kernel())
    }

    pub fn set_signal_mask(self, mask: SignalMask) -> nix::Result<()> {
        set_signal_mask(self.0, mask)
    }

    pub fn signal_info(self) -> nix::Result<SignalInfo> {
        ptrace::getsiginfo(self.0.into()).map(SignalInfo::from)
    }

    /// The thread or process of a [`TraceEvent::Started`].
    pub fn started(self) -> nix::Result<Self> {
        ptrace::getevent(self.0.into()).map(|tid| Self(Tid(tid as i32)))
    }

    /// This thread's event, as [`next_event`] would report it. An end is left for that function to collect.
    pub fn peek_event(self) -> Option<TraceEvent> {
        wait::peek(Some(self.0)).map(|(_, status)| TraceEvent::of(status))
    }

    /// Leaves the thread stopped, and drops the signal of its stop.
    pub fn hold(self) {
        wait::collect(self.0, true);
    }

    pub fn interrupt(self) -> nix::Result<()> {
        ptrace::interrupt(self.0.into())
    }

    pub fn resume(self, signal: Option<SignalNumber>) -> nix::Result<()> {
        self.request(libc::PTRACE_CONT, signal)
    }

    pub fn resume_until_syscall(self, signal: Option<SignalNumber>) -> nix::Result<()> {
        self.request(libc::PTRACE_SYSCALL, signal)
    }

    /// Lets a stop by job control last until the process is continued.
    pub fn stay_stopped(self) -> nix::Result<()> {
        self.request(libc::PTRACE_LISTEN, None)
    }

    pub fn detach(self) -> nix::Result<()> {
        self.request(libc::PTRACE_DETACH, None)
    }

    fn request(self, request: libc::c_uint, signal: Option<SignalNumber>) -> Result<(), Errno> {
        request_by_value(self.0, request, 0, signal.map_or(0, |signal| signal.0 as u64))
    }
}
