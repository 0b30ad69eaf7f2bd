//! The one place that waits for children and tracees.
//!
//! The launched program is dbgprof's child and also, for short moments, the tracee of a sampling thread. The kernel
//! reports its stops and its exit to both waiters. So each waiter first looks without collecting (`WNOWAIT`), and
//! collects only the events that are meant for it.

use super::signals::SignalNumber;
use super::{Pid, Tid};
use crate::recording::ProgramExit;
use nix::errno::Errno;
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

pub(super) enum WaitStatus {
    /// A ptrace stop, with its signal and its event.
    Stopped(i32),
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
        _ => WaitStatus::Stopped(status),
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

/// Waits for the calling thread's tracee to stop, and returns the tracee's id and status, or `None` if it has ended.
///
/// The stop is left uncollected. Collecting it would make the kernel forget the stop's signal, which would then be lost
/// if dbgprof were killed before passing it on.
pub(super) fn next_stop() -> Option<(Tid, i32)> {
    match wait(libc::P_ALL, 0, libc::WSTOPPED | libc::WNOWAIT)? {
        (tid, WaitStatus::Stopped(status)) => Some((Tid(tid), status)),
        (tid, WaitStatus::Suspended) => Some((Tid(tid), libc::SIGSTOP)),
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

/// Collects a stop or an end that [`peek`] has returned.
pub(super) fn collect(thread: Tid, is_stop: bool) {
    wait_for(libc::P_PID, thread.0, libc::WNOHANG | if is_stop { libc::WSTOPPED } else { libc::WEXITED });
}
