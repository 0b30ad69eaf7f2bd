//! Whether perf_event gives a thread's stacks. The clock, the reader and the stoppers share this.

use std::time::{Duration, Instant};

/// An event stays open for this long after its thread was last seen running.
const IDLE: Duration = Duration::from_secs(2);
/// How long a thread is left to the stops, once perf_event has failed it.
const DETOUR: Duration = Duration::from_secs(10);
/// Stops that give nothing for this long are taken to be impossible.
const FRUITLESS: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Coverage {
    is_open: bool,
    seen_running: Option<Instant>,
    needs_stops_until: Option<Instant>,
    trusts_stops_until: Option<Instant>,
}

impl Coverage {
    /// Notes that the thread is running, and returns whether an event must be opened for it.
    pub(super) fn ask(&mut self, now: Instant) -> bool {
        self.seen_running = Some(now);
        !self.needs_stops(now) && !std::mem::replace(&mut self.is_open, true)
    }

    pub(super) fn needs_stops(&self, now: Instant) -> bool {
        self.needs_stops_until.is_some_and(|until| now < until)
    }

    /// Then perf's samples are left out: those that are whole are only the shallow ones, and would outweigh the others.
    pub(super) fn is_served_by_stops(&self, now: Instant) -> bool {
        self.needs_stops(now) && self.trusts_stops_until.is_some_and(|until| now < until)
    }

    pub(super) fn leave_to_stops(&mut self, now: Instant) {
        if !self.needs_stops(now) {
            self.note_stack_by_stop(now);
        }
        self.needs_stops_until = Some(now + DETOUR);
    }

    pub fn note_stack_by_stop(&mut self, now: Instant) {
        self.trusts_stops_until = Some(now + FRUITLESS);
    }

    pub(super) fn close(&mut self) {
        self.is_open = false;
    }

    pub(super) fn close_if_idle(&mut self, has_run: bool, now: Instant) -> bool {
        self.seen_running = has_run.then_some(now).or(self.seen_running);
        self.is_open &= self.seen_running.is_some_and(|seen| now < seen + IDLE);
        !self.is_open
    }
}
