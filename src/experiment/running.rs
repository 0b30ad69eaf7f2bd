//! Waits for a program that has been started, and handles the signals that dbgprof receives meanwhile.

use super::ending::Ending;
use super::progress::Progress;
use crate::launch::GdbSession;
use crate::recording::{EarlyEndReason, ProgramExit};
use crate::sample::{ProcessTree, Sampler, is_suspended, pause_thread_stops};
use crate::sys::Pid;
use crate::sys::signals::{ReceivedSignal, SignalNumber, SignalReceiver};
use crate::sys::wait::reap_children;
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_millis(50);
/// How long SIGTERM is delayed after a Ctrl-C that has reached the program too, because the program may be saving its
/// work.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
const TIME_TO_SUSPEND: Duration = Duration::from_millis(500);

pub struct Running<'a> {
    pub root: Pid,
    pub family: ProcessTree,
    pub start: Instant,
    pub gdb: Option<GdbSession>,
    /// dbgprof has put the program under a debugger or a sanitizer.
    pub is_under: bool,
    pub progress: Progress,
    pub inbox: &'a SignalReceiver,
    pub shows_debugger_messages: bool,
    /// The program is the user's own debugger, which therefore owns the terminal and decides when to end.
    pub is_users_debugger: bool,
    /// How the root process ended, once it has.
    pub exit: Option<ProgramExit>,
    /// How long the whole job was suspended by Ctrl-Z.
    pub suspended: Duration,
    /// The signal that cut the run short, or that came while the program was being ended.
    pub interruption: Option<ReceivedSignal>,
}

impl Running<'_> {
    /// Waits while the program is sampled. Returns `None` when the program ends, or else the reason to cut the run
    /// short.
    pub fn sample(
        &mut self,
        sampler: &Sampler,
        limit: Option<Duration>,
        may_be_debugger: bool,
    ) -> Option<EarlyEndReason> {
        let is_debugger_by_name = self.is_users_debugger;
        loop {
            let left =
                limit.map_or(POLL, |limit| limit.saturating_add(self.suspended).saturating_sub(self.start.elapsed()));
            let request = self.pause(left.min(POLL));
            self.is_users_debugger = is_debugger_by_name || (may_be_debugger && sampler.has_debugger_now());
            match request {
                Some(request) if self.is_users_debugger => self.forward(request),
                Some(request) => return Some(EarlyEndReason::Interrupted(self.interruption.insert(request).signal)),
                None => {}
            }
            if let Some(exception) = self.gdb.as_ref().and_then(|gdb| gdb.transcript.output.device_exception.clone()) {
                return Some(EarlyEndReason::DeviceException(exception));
            } else if self.exit.is_some() {
                return None;
            } else if left.is_zero() {
                return Some(EarlyEndReason::Duration);
            } else if self.is_users_debugger {
                self.progress.hide();
            } else {
                self.progress.show(sampler.ticks());
            }
        }
    }

    /// Waits for the root process to end by itself.
    pub fn outlast(&mut self) {
        while self.exit.is_none() {
            if let Some(request) = self.pause(POLL) {
                self.forward(request);
            }
        }
    }

    pub fn end(&mut self) {
        // A debugger keeps Ctrl-C from its program.
        let has_heard = self.gdb.is_none() && self.interruption.is_some_and(|request| request.from_terminal);
        let mut ending = Ending::new(
            self.family.clone(),
            self.gdb.is_some(),
            if has_heard { TIME_TO_CLEAN_UP } else { Duration::ZERO },
        );
        while !ending.advance() {
            if let Some(request) = self.pause(POLL) {
                self.interruption = Some(request);
                ending.hurry();
            }
        }
        self.pause(Duration::ZERO);
    }

    /// Waits for a signal or a child's exit, and handles Ctrl-Z, the exit and the debugger's output. A signal that asks
    /// dbgprof to end is returned to the caller.
    fn pause(&mut self, longest: Duration) -> Option<ReceivedSignal> {
        let request = self.inbox.wait(longest);
        if let Some(ReceivedSignal { signal: SignalNumber::SUSPEND, from_terminal }) = request {
            let (began, _no_stops) = (Instant::now(), pause_thread_stops());
            // A shell takes the terminal back as soon as dbgprof stops, so the debugger first gets time to restore the
            // terminal's settings.
            while from_terminal
                && self.is_users_debugger
                && !is_suspended(self.root)
                && began.elapsed() < TIME_TO_SUSPEND
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            self.inbox.suspend();
            // Ctrl-Z has stopped the program too. A signal to dbgprof alone leaves the program running, and causes only
            // a gap in the samples.
            self.suspended += if from_terminal { began.elapsed() } else { Duration::ZERO };
        }
        self.exit = self.exit.or(reap_children(self.root).map(ProgramExit::from));
        self.relay();
        request.filter(|request| request.signal != SignalNumber::SUSPEND)
    }

    /// Prints the debugger's new messages, and returns whether there were any.
    pub fn relay(&mut self) -> bool {
        let said = self.gdb.as_mut().map(|gdb| gdb.transcript.read_on()).unwrap_or_default();
        if !said.is_empty() && self.shows_debugger_messages {
            self.progress.say(&said);
        }
        !said.is_empty()
    }

    /// Sends the signal on to the root process, unless it came from the terminal, which has sent it there already.
    fn forward(&mut self, request: ReceivedSignal) {
        if !request.from_terminal && self.exit.is_none() {
            self.interruption = Some(request);
            let _ = request.signal.send_to_process(self.root);
        }
    }
}
