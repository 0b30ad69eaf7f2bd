//! Ends a program whose run is cut short, first with SIGTERM and then, if that is not enough, with SIGKILL.

use crate::linux::procfs::is_handling;
use crate::linux::signals::SignalNumber;
use crate::sample::RunProcessMembership;
use std::time::{Duration, Instant};

const GRACE_PERIOD: Duration = Duration::from_secs(10);
/// The grace period at the end of `--duration`. A program that a debugger holds, or whose GPU it holds, does not get its
/// SIGTERM at all.
const SHORT_GRACE_PERIOD: Duration = Duration::from_millis(900);
/// The debugger outlives a program that is killed by this long, so that it can still list its breakpoints.
const DEBUGGER_EXIT_TIME: Duration = Duration::from_millis(500);
/// A process that is stuck in a driver survives even SIGKILL, so dbgprof waits only this long for it.
const TIMEOUT_AFTER_KILL: Duration = Duration::from_secs(5);

pub struct ProcessTreeTerminator {
    tree: RunProcessMembership,
    /// SIGTERM is not sent to the debugger, so that the debugger passes the signal on to the program and reports how
    /// the program ended.
    spares_debugger: bool,
    /// This is `None` once SIGTERM has been sent.
    terminate_at: Option<Instant>,
    kill_at: Instant,
    /// When the program is killed unless it is handling its SIGTERM.
    early_kill_at: Option<Instant>,
}

impl ProcessTreeTerminator {
    pub fn new(tree: RunProcessMembership, spares_debugger: bool, delay: Duration) -> Self {
        let terminate_at = Instant::now() + delay;
        Self {
            tree,
            spares_debugger,
            terminate_at: Some(terminate_at),
            kill_at: terminate_at + GRACE_PERIOD,
            early_kill_at: None,
        }
    }

    pub fn kill_soon_unless_cleaning_up(&mut self) {
        self.early_kill_at = Some(Instant::now() + SHORT_GRACE_PERIOD);
    }

    pub fn kill_now(&mut self) {
        self.kill_at = self.kill_at.min(Instant::now());
    }

    /// Sends the signals that are due, and returns true when there is nothing more to wait for.
    pub fn advance(&mut self) -> bool {
        let (remaining, now) = (self.tree.all(), Instant::now());
        if now >= self.kill_at {
            remaining.iter().for_each(|&pid| _ = SignalNumber::KILL.send_to_process(pid));
        } else if self.early_kill_at.take_if(|at| now >= *at).is_some() {
            let program = if self.spares_debugger { self.tree.debugged() } else { remaining.clone() };
            if !program.iter().any(|&pid| is_handling(pid, SignalNumber::TERM)) {
                program.iter().for_each(|&pid| _ = SignalNumber::KILL.send_to_process(pid));
                self.kill_at = self.kill_at.min(now + DEBUGGER_EXIT_TIME);
            }
        } else if self.terminate_at.take_if(|at| now >= *at).is_some() {
            let program = if self.spares_debugger { self.tree.debugged() } else { remaining.clone() };
            for &pid in &program {
                let _ = SignalNumber::TERM.send_to_process(pid);
                if !self.spares_debugger {
                    let _ = SignalNumber::CONT.send_to_process(pid);
                }
            }
            // The debugger blocks SIGTERM, and without a program it has nothing to clean up.
            if program.is_empty() {
                self.kill_now();
            }
        }
        remaining.is_empty() || now >= self.kill_at + TIMEOUT_AFTER_KILL
    }
}
