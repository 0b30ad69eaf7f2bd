//! Ends a program whose run is cut short: TERM first, and KILL if that is not enough.

use crate::sample::ProcessTree;
use crate::sys::signals::SignalNumber;
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(10);
/// A process that is stuck in a driver outlasts even KILL.
const PATIENCE_AFTER_KILL: Duration = Duration::from_secs(5);

pub struct Ending {
    family: ProcessTree,
    /// So that it passes the signal on, and tells how the program ended.
    spares_debugger: bool,
    /// `None` once TERM has been sent.
    terminate_at: Option<Instant>,
    kill_at: Instant,
}

impl Ending {
    pub fn new(family: ProcessTree, spares_debugger: bool, delay: Duration) -> Self {
        let terminate_at = Instant::now() + delay;
        Self { family, spares_debugger, terminate_at: Some(terminate_at), kill_at: terminate_at + GRACE }
    }

    pub fn hurry(&mut self) {
        self.kill_at = self.kill_at.min(Instant::now());
    }

    /// Sends the signals that are due, and says whether there is nothing more to wait for.
    pub fn advance(&mut self) -> bool {
        let (left, now) = (self.family.all(), Instant::now());
        if now >= self.kill_at {
            left.iter().for_each(|&pid| _ = SignalNumber::KILL.send_to_process(pid));
        } else if self.terminate_at.take_if(|at| now >= *at).is_some() {
            let debugged = Some(self.family.debugged()).filter(|debugged| self.spares_debugger && !debugged.is_empty());
            for &pid in debugged.as_ref().unwrap_or(&left) {
                let _ = SignalNumber::TERM.send_to_process(pid);
                if !self.spares_debugger {
                    let _ = SignalNumber::CONT.send_to_process(pid);
                }
            }
        }
        left.is_empty() || now >= self.kill_at + PATIENCE_AFTER_KILL
    }
}
