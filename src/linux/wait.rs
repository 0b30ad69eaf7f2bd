//! The one place that waits for children and tracees.
//!
//! The launched program is dbgprof's child and also, for short moments, the tracee of a sampling thread. The kernel
//! reports its stops and its exit to both waiters. So each waiter first looks without collecting (`WNOWAIT`), and
//! collects only the events that are meant for it.

use super::signals::SignalNumber;
use super::{Pid, Tid};
use crate::recording::ProgramExit;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use std::sync::atomic::{AtomicI32, Ordering};

/// The child whose exit only [`reap_children`] may collect.
static LAUNCHED_CHILD: AtomicI32 = AtomicI32::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildTermination {
    Exited(u8),
    Killed(SignalNumber),
}

impl ChildTermination {
    /// The code that a shell would report.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Killed(signal) => (128 + signal.0) as u8,
        }
    }
}

impl From<ChildTermination> for ProgramExit {
    fn from(termination: ChildTermination) -> Self {
        match termination {
            ChildTermination::Exited(code) => Self::Code(code),
            ChildTermination::Killed(signal) => Self::Signal(signal),
        }
    }
}

/// Why a tracee stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtraceStop {
    /// The stop comes from dbgprof's `PTRACE_INTERRUPT`, or job control has continued the process.
    Interrupt,
    JobControl,
    /// The thread has come to the end of an `execve`.
    Executed,
    Syscall,
    /// A signal is about to be delivered. It is lost unless the next resume or detach passes it on.
    Signal(SignalNumber),
}

impl PtraceStop {
    fn from_status(status: i32) -> Self {
        match (status >> 8, status & 0xff) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Syscall,
            (0, signal) => Self::Signal(SignalNumber(signal)),
            (libc::PTRACE_EVENT_EXEC, _) => Self::Executed,
            (_, libc::SIGTRAP) => Self::Interrupt,
            _ => Self::JobControl,
        }
    }
}

/// What has happened to a child or a tracee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitStatus {
    Stopped(PtraceStop),
    /// Job control has stopped a child that dbgprof does not trace.
    Suspended,
    Ended(ChildTermination),
}

fn wait(kind: libc::idtype_t, id: i32, options: i32) -> Option<(i32, WaitStatus)> {
    wait_for(kind, id, options | libc::WEXITED)
}

fn wait_for(kind: libc::idtype_t, id: i32, options: i32) -> Option<(i32, WaitStatus)> {
    // SAFETY: siginfo_t is plain data, for which all zeroes are valid.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let options = options | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: `info` is a valid siginfo_t for the kernel to fill.
    while unsafe { libc::waitid(kind, id as libc::id_t, &raw mut info, options) } != 0 {
        if Errno::last() != Errno::EINTR {
            return None;
        }
    }
    // SAFETY: waitid fills the SIGCHLD member of the union, or leaves it zeroed.
    let (pid, status) = unsafe { (info.si_pid(), info.si_status()) };
    let event = match info.si_code {
        libc::CLD_EXITED => WaitStatus::Ended(ChildTermination::Exited(status as u8)),
        libc::CLD_KILLED | libc::CLD_DUMPED => WaitStatus::Ended(ChildTermination::Killed(SignalNumber(status))),
        libc::CLD_STOPPED => WaitStatus::Suspended,
        _ => WaitStatus::Stopped(PtraceStop::from_status(status)),
    };
    (pid != 0).then_some((pid, event))
}

pub(super) fn reserve_exit_of(child: Pid) {
    LAUNCHED_CHILD.store(child.0, Ordering::SeqCst);
}

/// Collects all children that have ended, including adopted orphans. If `wanted` is among them, returns how it ended.
pub fn reap_children(wanted: Pid) -> Option<ChildTermination> {
    let mut found = None;
    while let Some((pid, WaitStatus::Ended(termination))) = wait(libc::P_ALL, 0, libc::WNOHANG | libc::WNOWAIT) {
        wait(libc::P_PID, pid, libc::WNOHANG);
        if pid == wanted.0 {
            found = Some(termination);
        }
    }
    found
}

/// Waits for the calling thread's tracee to stop, and returns the tracee's id and stop, or `None` if it has ended.
///
/// The stop is left uncollected. Collecting it would make the kernel forget the stop's signal, which would then be lost
/// if dbgprof were killed before passing it on.
pub(super) fn next_stop() -> Option<(Tid, PtraceStop)> {
    match wait(libc::P_ALL, 0, libc::WSTOPPED | libc::WNOWAIT)? {
        (tid, WaitStatus::Stopped(stop)) => Some((Tid(tid), stop)),
        (tid, WaitStatus::Suspended) => Some((Tid(tid), PtraceStop::JobControl)),
        (tid, WaitStatus::Ended(_)) => {
            if tid != LAUNCHED_CHILD.load(Ordering::SeqCst) {
                wait(libc::P_PID, tid, libc::WNOHANG);
            }
            None
        }
    }
}

/// Returns a stop or an end of this thread, or of any tracee or child, without waiting and without collecting it.
pub(super) fn peek(thread: Option<Tid>) -> Option<(Tid, WaitStatus)> {
    let (kind, id) = thread.map_or((libc::P_ALL, 0), |thread| (libc::P_PID, thread.0));
    wait(kind, id, libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT).map(|(tid, status)| (Tid(tid), status))
}

/// Returns the next event of any child or tracee, without waiting. A tracee's stop is returned until it is resumed.
pub fn next_event() -> Option<(Tid, WaitStatus)> {
    let (tid, status) = peek(None)?;
    match status {
        WaitStatus::Ended(_) => wait_for(libc::P_PID, tid.0, libc::WNOHANG | libc::WEXITED),
        WaitStatus::Suspended => wait_for(libc::P_PID, tid.0, libc::WNOHANG | libc::WSTOPPED),
        WaitStatus::Stopped(_) => None,
    };
    Some((tid, status))
}

/// Sleeps until a child or a tracee may have an event, or for a millisecond. SIGCHLD must be blocked.
pub fn await_news() {
    let timeout = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    // SAFETY: the call reads the set and the timeout, and writes nothing.
    unsafe { libc::sigtimedwait(SigSet::from(Signal::SIGCHLD).as_ref(), std::ptr::null_mut(), &raw const timeout) };
}
