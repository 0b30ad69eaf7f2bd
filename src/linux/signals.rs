//! Sends signals, and receives those that are sent to dbgprof.

use super::front::{Front, FrontNews, ReceivedSignal, take_default_action};
use super::{Pid, Tid};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::prctl;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use crate::arch::{SignalMask, SignalNumber};

/// Another process can end [`SignalReceiver::wait`] with this signal. It does nothing to a process that is not dbgprof.
pub const WAKE_UP: Signal = Signal::SIGURG;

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

/// A signal that asks dbgprof to end, or to suspend itself. SIGKILL stands for the death of the [front](super::front).
#[derive(Clone, Copy, Debug)]
pub struct EndOrSuspendSignal {
    pub signal: SignalNumber,
    /// The signal came from a key press or a hang-up, so the terminal has sent it to the program as well.
    pub from_terminal: bool,
    /// Both of dbgprof's processes got it, so it was sent to the whole process group.
    pub went_to_group: bool,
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
    front: &'static Front,
    inbox: Mutex<SignalInbox>,
    ignored_keys: SigSet,
    pub(super) inherited: InheritedSignalState,
}

/// A signal to the process group reaches both the front and the worker, and must count once.
#[derive(Default)]
struct SignalInbox {
    unread: VecDeque<(ReceivedSignal, SignalPath)>,
    /// The signals that have so far come only in one way.
    unmatched: Vec<(ReceivedSignal, SignalPath, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SignalPath {
    Direct,
    ThroughFront,
    Both,
}

impl SignalInbox {
    /// The two copies of one signal come within this time.
    const MATCHING_TIME: Duration = Duration::from_secs(1);

    /// As in the kernel, one suspension answers all requests that come before the job is continued.
    fn discard_requests_to_suspend(&mut self) {
        self.unread.retain(|(signal, _)| signal.number != libc::SIGTSTP);
    }

    fn add(&mut self, signal: ReceivedSignal, path: SignalPath, now: Instant) {
        self.unmatched.retain(|&(.., at)| now - at < Self::MATCHING_TIME);
        match self.unmatched.iter().position(|&(other, other_path, _)| other == signal && other_path != path) {
            Some(index) => {
                let (_, first_path, _) = self.unmatched.remove(index);
                if let Some((_, path)) = self.unread.iter_mut().find(|unread| **unread == (signal, first_path)) {
                    *path = SignalPath::Both;
                }
            }
            None => {
                self.unmatched.push((signal, path, now));
                self.unread.push_back((signal, path));
            }
        }
    }
}

impl SignalReceiver {
    /// This must be called before the first thread is started, so that all threads block these signals. It returns in the
    /// [worker](super::front), which is a child of the calling process.
    ///
    /// `always_taken` are the keys of the terminal whose signals dbgprof takes from `kill` even if they are ignored.
    pub fn open(always_taken: SigSet) -> nix::Result<Self> {
        // Without SA_NOCLDSTOP, each of dbgprof's own ptrace stops would also wake the thread that waits for signals
        // here.
        let exits_only = SigAction::new(SigHandler::SigDfl, SaFlags::SA_NOCLDSTOP, SigSet::empty());
        // SAFETY: no handler is installed.
        let sigchld_action = unsafe { sigaction(Signal::SIGCHLD, &exits_only) }?;
        let handled = ENDING_SIGNALS.into_iter().chain([Signal::SIGTSTP]);
        // A signal that is ignored is not blocked here, because a blocked signal arrives even if it is ignored, which
        // would defeat nohup. A script's background job ignores SIGINT and SIGQUIT only to survive the terminal's keys, and
        // the script still expects `kill -INT` to end the job.
        let ignored_keys = always_taken.iter().filter(|&signal| is_ignored(signal)).collect();
        let set: SigSet = handled
            .filter(|&signal| always_taken.contains(signal) || !is_ignored(signal))
            .chain([Signal::SIGCHLD])
            .collect();
        // The job's other signals are not meant for dbgprof, so they are blocked and never read.
        let mask = with_notifying_signals(set).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let front = Front::split_off_worker(&set)?;
        // A worker that is suspended must wake to see that the front has died.
        prctl::set_pdeathsig(Signal::SIGCONT)?;
        Ok(Self {
            signals: SignalFd::with_flags(&(set | WAKE_UP), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
            front,
            inbox: Mutex::default(),
            ignored_keys,
            inherited: InheritedSignalState { mask, sigchld_action },
        })
    }

    /// Makes [`Self::wait`] return at each stop of a tracee or a child and at [`WAKE_UP`] too, and lets dbgprof take the
    /// terminal and write to it from the background.
    pub fn prepare_for_tracing(&self) -> nix::Result<()> {
        // SAFETY: no handler is installed.
        unsafe { nix::sys::signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        (Signal::SIGTTOU | Signal::SIGTTIN | WAKE_UP).thread_block()
    }

    /// Does what Ctrl-Z would have done, and returns when dbgprof is continued.
    pub fn suspend(&self) {
        let mut inbox = self.inbox.lock();
        self.fill(&mut inbox);
        inbox.discard_requests_to_suspend();
        take_default_action(Signal::SIGTSTP);
    }

    /// Sleeps until the timeout passes, a child exits or a signal for dbgprof arrives.
    pub fn wait(&self, timeout: Duration) -> Option<EndOrSuspendSignal> {
        let mut inbox = self.inbox.lock();
        if inbox.unread.is_empty() {
            self.fill_within(&mut inbox, timeout)?;
        }
        // If the signal went to the group, the front is about to say so.
        let deadline = Instant::now() + SignalInbox::MATCHING_TIME;
        while inbox
            .unread
            .front()
            .is_some_and(|(first, path)| *path == SignalPath::Direct && first.code != libc::SI_KERNEL)
            && let Some(time_left) = deadline.checked_duration_since(Instant::now())
        {
            self.fill_within(&mut inbox, time_left);
        }
        let (ReceivedSignal { number, code, sender }, path) = inbox.unread.pop_front()?;
        let went_to_group = path == SignalPath::Both;
        let from_terminal = code == libc::SI_KERNEL;
        let is_ignored = from_terminal && self.ignored_keys.iter().any(|key| key as i32 == number);
        (!is_ignored).then_some(EndOrSuspendSignal {
            signal: SignalNumber(number),
            from_terminal,
            went_to_group,
            sender: Pid(sender),
        })
    }

    fn fill_within(&self, inbox: &mut SignalInbox, timeout: Duration) -> Option<()> {
        let sources = [self.signals.as_fd(), self.front.descriptor()];
        let mut ready = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
        ppoll(&mut ready, Some(timeout.into()), None).ok().filter(|&count| count > 0)?;
        self.fill(inbox);
        Some(())
    }

    /// The front's signals are read first. The worker's own copy of each has then arrived too.
    fn fill(&self, inbox: &mut SignalInbox) {
        let now = Instant::now();
        while let Some(news) = self.front.read_news() {
            match news {
                FrontNews::Signal(signal) => inbox.add(signal, SignalPath::ThroughFront, now),
                FrontNews::Continued => inbox.discard_requests_to_suspend(),
                FrontNews::Killed => {
                    let killed = ReceivedSignal { number: libc::SIGKILL, code: libc::SI_USER, sender: 0 };
                    inbox.unread.push_front((killed, SignalPath::ThroughFront));
                    break;
                }
            }
        }
        while let Ok(Some(info)) = self.signals.read_signal() {
            if ![libc::SIGCHLD, WAKE_UP as i32].contains(&(info.ssi_signo as i32)) {
                inbox.add(info.into(), SignalPath::Direct, now);
            }
        }
    }
}

impl Drop for SignalReceiver {
    /// From now on no thread is stopped, so the worker can die with the front.
    fn drop(&mut self) {
        let _ = prctl::set_pdeathsig(Signal::SIGKILL);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_that_comes_in_both_ways_counts_once() {
        use SignalPath::*;
        let count = |arrivals: &[(SignalPath, u64)]| {
            let mut inbox = SignalInbox::default();
            let start = Instant::now();
            for &(path, milliseconds) in arrivals {
                let signal = ReceivedSignal { number: libc::SIGINT, code: libc::SI_KERNEL, sender: 0 };
                inbox.add(signal, path, start + Duration::from_millis(milliseconds));
            }
            inbox.unread.len()
        };
        assert_eq!(count(&[(Direct, 0), (ThroughFront, 1)]), 1);
        assert_eq!(count(&[(Direct, 0), (Direct, 1), (ThroughFront, 2), (ThroughFront, 3)]), 2);
        assert_eq!(count(&[(ThroughFront, 0), (ThroughFront, 1)]), 2);
        assert_eq!(count(&[(ThroughFront, 0), (Direct, 5000)]), 2);
    }
}
