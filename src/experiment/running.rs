//! Waits for a program that has been started, and handles the signals that dbgprof receives meanwhile.

use super::terminator::ProcessTreeTerminator;
use crate::console::OutsideSignals;
use crate::console::TerminalStatusLine;
use crate::launch::GdbSession;
use crate::linux::Pid;
use crate::linux::procfs::is_suspended;
use crate::linux::signals::{EndOrSuspendSignal, SignalNumber};
use crate::linux::wait::reap_children;
use crate::recording::{EarlyEndReason, ProgramExit};
use crate::sample::{RunProcessMembership, Sampler, pause_thread_stops};
use nix::unistd::{getpgid, getpgrp};
use std::time::{Duration, Instant};

pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long SIGTERM is delayed after a Ctrl-C that has reached the program too, because the program may be saving its
/// work.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(2);
const TIME_TO_SUSPEND: Duration = Duration::from_millis(500);

pub struct RunSupervisor<'a> {
    pub root: Pid,
    pub tree: RunProcessMembership,
    pub start: Instant,
    pub gdb: Option<GdbSession>,
    /// dbgprof has put the program under a debugger or a sanitizer.
    pub is_under_debugger: bool,
    pub progress: TerminalStatusLine,
    pub signals: &'a OutsideSignals<'a>,
    pub shows_debugger_messages: bool,
    /// The program is the user's own debugger, which therefore owns the terminal and decides when to end.
    pub is_users_debugger: bool,
    /// How the root process ended, once it has.
    pub exit: Option<ProgramExit>,
    /// How long the whole job was suspended by Ctrl-Z.
    pub suspended: Duration,
    /// The signal that cut the run short, or that came while the program was being ended.
    pub interruption: Option<EndOrSuspendSignal>,
}

impl RunSupervisor<'_> {
    /// Waits while the program is sampled. Returns `None` when the program ends, or else the reason to cut the run
    /// short.
    pub fn wait_while_sampled(
        &mut self,
        sampler: &Sampler,
        limit: Option<Duration>,
        may_be_debugger: bool,
    ) -> Option<EarlyEndReason> {
        let is_debugger_by_name = self.is_users_debugger;
        loop {
            let time_left = limit.map_or(POLL_INTERVAL, |limit| {
                limit.saturating_add(self.suspended).saturating_sub(self.start.elapsed())
            });
            let received = self.wait_for_event(time_left.min(POLL_INTERVAL));
            self.is_users_debugger = is_debugger_by_name || (may_be_debugger && sampler.has_debugger_now());
            match received {
                Some(received) if self.is_users_debugger => self.forward(received),
                Some(received) => return Some(EarlyEndReason::Interrupted(self.interruption.insert(received).signal)),
                None => {}
            }
            if let Some(exception) = self.gdb.as_ref().and_then(|gdb| gdb.transcript.output.device_exception.clone()) {
                return Some(EarlyEndReason::DeviceException(exception));
            } else if self.exit.is_some() {
                return None;
            } else if time_left.is_zero() {
                return Some(EarlyEndReason::Duration);
            } else if self.is_users_debugger {
                self.progress.hide();
            } else {
                self.progress.show(sampler.ticks());
            }
        }
    }

    /// Waits for the root process to end by itself.
    pub fn wait_for_exit(&mut self) {
        while self.exit.is_none() {
            if let Some(received) = self.wait_for_event(POLL_INTERVAL) {
                self.forward(received);
            }
        }
    }

    /// `is_time_up` says that `--duration` ends the run.
    pub fn terminate(&mut self, is_time_up: bool) {
        self.gdb.iter_mut().for_each(|gdb| gdb.transcript.output.ignore_later_errors());
        // A debugger keeps Ctrl-C from its program.
        let got_ctrl_c = self.gdb.is_none() && self.interruption.is_some_and(|received| received.from_terminal);
        let mut terminator = ProcessTreeTerminator::new(
            self.tree.clone(),
            self.gdb.is_some(),
            if got_ctrl_c { TIME_TO_CLEAN_UP } else { Duration::ZERO },
        );
        if is_time_up {
            terminator.kill_soon_unless_cleaning_up();
        }
        while !terminator.advance() {
            if let Some(received) = self.wait_for_event(POLL_INTERVAL) {
                self.interruption = Some(received);
                terminator.kill_now();
            }
        }
        self.wait_for_event(Duration::ZERO);
    }

    /// Waits for a signal or a child's exit, and handles Ctrl-Z, the exit and the debugger's output. A signal that asks
    /// dbgprof to end is returned to the caller.
    fn wait_for_event(&mut self, timeout: Duration) -> Option<EndOrSuspendSignal> {
        let received = self.signals.wait(timeout, |signal| self.program_gets_group_signal(signal));
        if let Some(EndOrSuspendSignal { signal: SignalNumber::SUSPEND, from_terminal, .. }) = received {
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
            self.progress.hide_during(|| self.signals.suspend());
            // Ctrl-Z has stopped the program too. A signal to dbgprof alone leaves the program running, and causes only
            // a gap in the samples.
            self.suspended += if from_terminal { began.elapsed() } else { Duration::ZERO };
        }
        self.exit = self.exit.or(reap_children(self.root).map(ProgramExit::from));
        self.relay_debugger_messages();
        received.filter(|received| received.signal != SignalNumber::SUSPEND)
    }

    /// gdb keeps SIGINT from its program, and a program may have moved to a process group of its own.
    fn program_gets_group_signal(&self, signal: SignalNumber) -> bool {
        let is_in_group = |pid: &Pid| getpgid(Some(nix::unistd::Pid::from_raw(pid.0))) == Ok(getpgrp());
        match self.gdb {
            Some(_) => signal != SignalNumber(libc::SIGINT) && self.tree.debugged().iter().any(is_in_group),
            None => is_in_group(&self.root),
        }
    }

    /// Prints the debugger's new messages, and returns whether there were any.
    pub fn relay_debugger_messages(&mut self) -> bool {
        let messages = self.gdb.as_mut().map(|gdb| gdb.transcript.read_new_messages()).unwrap_or_default();
        if !messages.is_empty() && self.shows_debugger_messages {
            self.progress.say(&messages);
        }
        !messages.is_empty()
    }

    /// Sends the signal on to the root process, unless it came from the terminal, which has sent it there already.
    fn forward(&mut self, received: EndOrSuspendSignal) {
        if !received.from_terminal && self.exit.is_none() {
            self.interruption = Some(received);
            let _ = received.signal.send_to_process(self.root);
        }
    }
}
