//! What earlier borrows have shown about a thread.

use crate::sample::procfs::{Schedule, Status};
use std::time::Duration;

const PAUSE_PER_LEAK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct History {
    /// It was seen to block the signal, so it may be waiting for one.
    is_shunned: bool,
    leaks: u32,
    /// Its count of yields at a moment when it was not in a single step. Any ptrace stop adds to the count.
    free_at: Option<u64>,
    /// Its count of turns on a CPU in dbgprof's last stop.
    stopped_at_turn: Option<u64>,
}

impl History {
    pub fn shun(&mut self) {
        self.is_shunned = true;
    }

    pub(super) fn is_shunned(&self) -> bool {
        self.is_shunned
    }

    /// Returns how long to leave the thread alone.
    pub(super) fn note_leak(&mut self) -> Duration {
        self.leaks += 1;
        (PAUSE_PER_LEAK * self.leaks).min(LONGEST_PAUSE)
    }

    /// `status` must be read after a ptrace call on the thread: until then the stop's own yield may not be counted.
    pub(super) fn note_own_stop(&mut self, status: Option<Status>) {
        self.free_at = status.map(|status| status.yields);
        self.stopped_at_turn = status.map(|status| status.yields + status.preemptions);
    }

    pub(super) fn is_free_at(&self, status: &Status) -> bool {
        self.free_at == Some(status.yields)
    }

    /// Whether a stop at a system call is the one that dbgprof's resume left behind: the thread's first since then.
    pub fn is_spare_stop(&self, schedule: Schedule, status: impl FnOnce() -> Option<Status>) -> bool {
        const LIKELY_PREEMPTIONS: u64 = 8;
        self.stopped_at_turn.is_some_and(|turn| schedule.turns <= turn + LIKELY_PREEMPTIONS)
            && status().is_some_and(|status| self.free_at.is_some_and(|yields| status.yields <= yields + 1))
    }
}
