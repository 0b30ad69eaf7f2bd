//! Sends signals, and receives those that are sent to dbgprof.

use super::{Pid, Tid};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use crate::arch::{SignalMask, SignalNumber};

const ENDING_SIGNALS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// A batch system or the program may send these to the whole job, as Slurm does before a time limit.
const NOTIFYING_SIGNALS: [Signal; 8] = [
    Signal::SIGXCPU,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGVTALRM,
    Signal::SIGPROF,
    Signal::SIGIO,
    Signal::SIGPWR,
];

/// The signals that reach all of a job's processes, and are meant for the program.
pub fn job_signals() -> SigSet {
    with_notifying_signals(ENDING_SIGNALS.into_iter().collect())
}

/// The real-time signals are among those, and nix's own operations on sets would drop them.
fn with_notifying_signals(others: SigSet) -> SigSet {
    let mut set = *others.iter().chain(NOTIFYING_SIGNALS).collect::<SigSet>().as_ref();
    // SAFETY: the set is initialized, and sigaddset keeps it so.
    unsafe {
        (libc::SIGRTMIN()..=libc::SIGRTMAX()).for_each(|signal| _ = libc::sigaddset(&raw mut set, signal));
        SigSet::from_sigset_t_unchecked(set)
    }
}

impl SignalNumber {
    pub fn send_to_process(self, process: Pid) -> nix::Result<()> {
        // SAFETY: kill takes only numbers.
        Errno::result(unsafe { libc::kill(process.0, self.0) }).map(drop)
    }

    pub fn send_to_thread(self, process: Pid, thread: Tid) -> nix::Result<()> {
        // SAFETY: tgkill takes only numbers.
        Errno::result(unsafe { libc::syscall(libc::SYS_tgkill, process.0, thread.0, self.0) }).map(drop)
    }
}

/// A signal that asks dbgprof to end, or to suspend itself.
#[derive(Clone, Copy, Debug)]
pub struct EndOrSuspendSignal {
    pub signal: SignalNumber,
    /// The signal came from a key press or a hang-up, so the terminal has sent it to the program as well.
    pub from_terminal: bool,
    /// It is zero if the kernel, or a process in another pid namespace, sent the signal.
    pub sender: Pid,
}

/// The signal state that dbgprof was started with, and that its children must start with too.
#[derive(Clone, Copy)]
pub(super) struct InheritedSignalState {
    mask: SigSet,
    sigchld_action: SigAction,
}

impl InheritedSignalState {
    /// This is safe to call between `fork` and `exec`.
    pub(super) fn restore(&self) -> nix::Result<()> {
        // SAFETY: an action inherited across exec is "default" or "ignore", never a handler.
        unsafe { sigaction(Signal::SIGCHLD, &self.sigchld_action) }?;
        restore_sigpipe()?;
        self.mask.thread_set_mask()
    }
}

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

/// Notes whether SIGPIPE was ignored when dbgprof started. It runs before Rust's runtime, which ignores SIGPIPE in
/// dbgprof and resets it in every child.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        IGNORED_SIGPIPE.store(is_ignored(Signal::SIGPIPE), Ordering::Relaxed);
    }
    note
};

/// This is safe to call between `fork` and `exec`.
pub(super) fn restore_sigpipe() -> nix::Result<()> {
    let handler = if IGNORED_SIGPIPE.load(Ordering::Relaxed) { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: no handler is installed.
    unsafe { nix::sys::signal::signal(Signal::SIGPIPE, handler) }.map(drop)
}

/// Receives the signals that end or suspend dbgprof through a signalfd, so that none takes effect while dbgprof has a
/// thread stopped.
pub struct SignalReceiver {
    signals: SignalFd,
    ignores_ctrl_c: bool,
    pub(super) inherited: InheritedSignalState,
}

impl SignalReceiver {
    /// This must be called before the first thread is started, so that all threads block these signals.
    pub fn open() -> nix::Result<Self> {
        // Without SA_NOCLDSTOP, each of dbgprof's own ptrace stops would also wake the thread that waits for signals
        // here.
        let exits_only = SigAction::new(SigHandler::SigDfl, SaFlags::SA_NOCLDSTOP, SigSet::empty());
        // SAFETY: no handler is installed.
        let sigchld_action = unsafe { sigaction(Signal::SIGCHLD, &exits_only) }?;
        let handled = ENDING_SIGNALS.into_iter().chain([Signal::SIGTSTP]);
        // A signal that is ignored is not blocked here, because a blocked signal arrives even if it is ignored, which
        // would defeat nohup. SIGINT is the exception: a script's background job ignores it only to survive Ctrl-C, and
        // the script still expects `kill -INT` to end the job.
        let ignores_ctrl_c = is_ignored(Signal::SIGINT);
        let set: SigSet = handled
            .filter(|&signal| signal == Signal::SIGINT || !is_ignored(signal))
            .chain([Signal::SIGCHLD])
            .collect();
        // The job's other signals are not meant for dbgprof, so they are blocked and never read.
        let mask = with_notifying_signals(set).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let signals = SignalFd::with_flags(&set, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { signals, ignores_ctrl_c, inherited: InheritedSignalState { mask, sigchld_action } })
    }

    /// Makes [`Self::wait`] return at each stop of a tracee or a child too, and lets dbgprof take the terminal and write
    /// to it from the background.
    pub fn prepare_for_tracing(&self) -> nix::Result<()> {
        // SAFETY: no handler is installed.
        unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        (Signal::SIGTTOU | Signal::SIGTTIN).thread_block()
    }

    /// Does what Ctrl-Z would have done, and returns when dbgprof is continued.
    pub fn suspend(&self) {
        let set = SigSet::from(Signal::SIGTSTP);
        let _ = nix::sys::signal::raise(Signal::SIGTSTP)
            .and_then(|()| set.thread_unblock())
            .and_then(|()| set.thread_block());
    }

    /// Sleeps until the timeout passes, a child exits or a signal for dbgprof arrives.
    pub fn wait(&self, timeout: Duration) -> Option<EndOrSuspendSignal> {
        let mut ready = [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
        if ppoll(&mut ready, Some(timeout.into()), None) != Ok(1) {
            return None;
        }
        let info = std::iter::from_fn(|| self.signals.read_signal().ok()?)
            .find(|info| info.ssi_signo as i32 != libc::SIGCHLD)?;
        let received = EndOrSuspendSignal {
            signal: SignalNumber(info.ssi_signo as i32),
            from_terminal: info.ssi_code == libc::SI_KERNEL,
            sender: Pid(info.ssi_pid as i32),
        };
        Some(received).filter(|_| !(self.ignores_ctrl_c && received.from_terminal && received.signal.0 == libc::SIGINT))
    }
}

/// Makes a write beyond `ulimit -f` fail with an error, instead of killing dbgprof. Unlike an ignored signal, a handled one is
/// reset in each child.
pub fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    if !is_ignored(Signal::SIGXFSZ) {
        // SAFETY: the handler does nothing.
        let _ = unsafe { nix::sys::signal::signal(Signal::SIGXFSZ, SigHandler::Handler(do_nothing)) };
    }
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes are a valid sigaction, and with a null new action the call only writes the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
