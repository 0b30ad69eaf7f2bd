//! Ends a program whose run is cut short: TERM first, and KILL if that is not enough.

use crate::sample::Family;
use crate::sys::signals::SignalNumber;
use std::time::{Duration, Instant};

const GRACE: Duration = Duration::from_secs(10);
/// A process that is stuck in a driver outlasts even KILL.
const PATIENCE_AFTER_KILL: Duration = Duration::from_secs(5);

pub struct Ending {
    family: Family,
    kill_at: Instant,
}

impl Ending {
    /// A debugger is spared, so that it passes the signal on and tells how the program ended.
    pub fn begin(family: Family, spare_debugger: bool) -> Self {
        let debugged = Some(family.debugged()).filter(|debugged| spare_debugger && !debugged.is_empty());
        for pid in debugged.unwrap_or_else(|| family.all()) {
            let _ = SignalNumber::TERM.send_to_process(pid);
            if !spare_debugger {
                let _ = SignalNumber::CONT.send_to_process(pid);
            }
        }
        Self { family, kill_at: Instant::now() + GRACE }
    }

    pub fn hurry(&mut self) {
        self.kill_at = self.kill_at.min(Instant::now());
    }

    /// Kills what has outlived its grace, and says whether there is nothing more to wait for.
    pub fn advance(&self) -> bool {
        let (left, now) = (self.family.all(), Instant::now());
        if now >= self.kill_at {
            left.iter().for_each(|&pid| _ = SignalNumber::KILL.send_to_process(pid));
        }
        left.is_empty() || now >= self.kill_at + PATIENCE_AFTER_KILL
    }
}
