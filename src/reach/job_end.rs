//! Ends a job that has stalled while nobody is there to look at it.

use crate::linux::signals::SignalNumber;
use crate::sample::RunProcessMembership;
use std::time::{Duration, Instant};

/// The exit code of `reach` then. `timeout` has the same.
pub const STALL_EXIT_CODE: u8 = 124;
/// A launcher needs a moment to end its ranks on other machines.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(5);
/// A process that hangs in the kernel outlasts even SIGKILL.
const TIME_TO_DIE: Duration = Duration::from_secs(5);

pub struct JobEnd {
    job: RunProcessMembership,
    begins_at: Instant,
    has_asked: bool,
}

impl JobEnd {
    pub fn after(delay: Duration, job: RunProcessMembership) -> Self {
        Self { job, begins_at: Instant::now() + delay, has_asked: false }
    }

    /// Returns whether it is over.
    pub fn advance(&mut self) -> bool {
        let Some(elapsed) = Instant::now().checked_duration_since(self.begins_at) else { return false };
        let processes = self.job.all();
        let signals: &[_] = match std::mem::replace(&mut self.has_asked, true) {
            false => &[SignalNumber::TERM, SignalNumber::CONT],
            true if elapsed > TIME_TO_CLEAN_UP => &[SignalNumber::KILL],
            true => &[],
        };
        for signal in signals {
            // This fails only for a process that has just ended.
            processes.iter().for_each(|&process| _ = signal.send_to_process(process));
        }
        processes.is_empty() || elapsed > TIME_TO_CLEAN_UP + TIME_TO_DIE
    }
}
