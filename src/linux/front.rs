//! Splits dbgprof into two processes, so that a SIGKILL cannot come in the middle of a stop.
//!
//! From the moment at which a stop interrupts a system call until dbgprof has made the call whole, the program depends on
//! dbgprof being alive. So the process that the user has started, the *front*, only waits and passes signals on. Its
//! child, the *worker*, does everything else. If the front is killed, the worker lets go of the program and then ends too.
//! It is the worker that starts the program, because Yama lets a process trace only its descendants.

use super::Pid;
use nix::fcntl::OFlag;
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getpgrp, pipe2, setpgid};
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;

/// `pkill dbgprof` must not match it.
const WORKER_NAME: &std::ffi::CStr = c"dbg-worker";

static FRONT: OnceLock<Front> = OnceLock::new();

/// The worker's link to the front.
pub struct Front {
    pub pid: Pid,
    group: nix::unistd::Pid,
    /// The front writes a [`ReceivedSignal`] for each signal that it gets.
    signals: File,
}

/// The fields of a `siginfo_t` that dbgprof uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReceivedSignal {
    pub number: i32,
    pub code: i32,
    pub sender: i32,
}

pub(super) enum FrontNews {
    Signal(ReceivedSignal),
    /// The front was suspended, and goes on.
    Continued,
    Killed,
}

impl From<libc::signalfd_siginfo> for ReceivedSignal {
    fn from(info: libc::signalfd_siginfo) -> Self {
        Self { number: info.ssi_signo as i32, code: info.ssi_code, sender: info.ssi_pid as i32 }
    }
}

impl Front {
    /// Returns only in the worker. `passed_on` must be blocked, and must include SIGCHLD. dbgprof must have one thread.
    pub(super) fn split_off_worker(passed_on: &SigSet) -> nix::Result<&'static Self> {
        if let Some(front) = FRONT.get() {
            return Ok(front);
        }
        let pid = Pid::own();
        let (reader, writer) = pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        let signals = SignalFd::with_flags(passed_on, SfdFlags::SFD_CLOEXEC)?;
        // SAFETY: there is no other thread that could hold a lock.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            stand_in_front(child, &signals, writer.into());
        }
        let _ = prctl::set_name(WORKER_NAME);
        Ok(FRONT.get_or_init(|| Self { pid, group: getpgrp(), signals: reader.into() }))
    }

    pub fn get() -> Option<&'static Self> {
        FRONT.get()
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.signals.as_fd()
    }

    pub(super) fn read_news(&self) -> Option<FrontNews> {
        let mut fields = [[0; size_of::<i32>()]; 3];
        match (&self.signals).read_exact(fields.as_flattened_mut()) {
            Ok(()) => {
                let [number, code, sender] = fields.map(i32::from_ne_bytes);
                Some(match number {
                    libc::SIGCONT => FrontNews::Continued,
                    _ => FrontNews::Signal(ReceivedSignal { number, code, sender }),
                })
            }
            Err(error) => (error.kind() == ErrorKind::UnexpectedEof).then_some(FrontNews::Killed),
        }
    }
}

/// The process group that the user's shell knows dbgprof by.
pub fn job_group() -> nix::unistd::Pid {
    Front::get().map_or_else(getpgrp, |front| front.group)
}

/// Takes the worker out of the job's process group. This is for a program that is not in that group either, and so
/// outlives a SIGKILL to the whole group.
pub fn leave_job_group() -> nix::Result<()> {
    // The worker still writes to the terminal.
    SigSet::from(Signal::SIGTTOU).thread_block()?;
    setpgid(Pid(0).into(), Pid(0).into())
}

/// Passes signals on to the worker, and stops and ends as the worker does.
fn stand_in_front(worker: nix::unistd::Pid, signals: &SignalFd, mut to_worker: File) -> ! {
    // The worker decides whether the job stops for the terminal. The front hears of that by SIGCHLD.
    let _ = (Signal::SIGTTIN | Signal::SIGTTOU).thread_block();
    // SAFETY: no handler is installed.
    let _ = unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) };
    loop {
        match waitpid(worker, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(_, code)) => exit_at_once(code),
            Ok(WaitStatus::Signaled(_, signal, _)) => {
                take_default_action(signal);
                exit_at_once(128 + signal as i32)
            }
            Ok(WaitStatus::Stopped(_, signal)) if signal != Signal::SIGSTOP => {
                take_default_action(signal);
                // The worker then knows which of the requests to suspend came before the job was continued.
                tell(&mut to_worker, ReceivedSignal { number: libc::SIGCONT, code: libc::SI_USER, sender: 0 });
                let _ = kill(worker, Signal::SIGCONT);
            }
            Ok(_) => {}
            // nix has no name for a real-time signal that has ended the worker.
            Err(_) => exit_at_once(128 + libc::SIGKILL),
        }
        if let Ok(Some(info)) = signals.read_signal()
            && info.ssi_signo as i32 != libc::SIGCHLD
        {
            tell(&mut to_worker, info.into());
        }
    }
}

fn tell(to_worker: &mut File, ReceivedSignal { number, code, sender }: ReceivedSignal) {
    let _ = to_worker.write_all([number, code, sender].map(i32::to_ne_bytes).as_flattened());
}

/// Stops or ends this process as the signal would. If it stops, this returns when it is continued.
pub(super) fn take_default_action(signal: Signal) {
    let set = SigSet::from(signal);
    // SAFETY: no handler is installed.
    let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
    let _ = raise(signal).and_then(|()| set.thread_unblock()).and_then(|()| set.thread_block());
}

/// Ends the process without running any destructor. The front's values are copies of those that the worker owns.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: `_exit` touches no memory.
    unsafe { libc::_exit(code) }
}
