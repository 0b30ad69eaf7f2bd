//! Tracks whether a thread's stacks come from perf_event or from stops. The clock thread, the reader of perf events and
//! the stop workers share this state.

use std::time::{Duration, Instant};

/// An event stays open for this long after its thread was last seen running.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a thread is sampled by stops after perf_event has failed for it.
const FALLBACK_DURATION: Duration = Duration::from_secs(10);
/// If stops give no stack for this long, the thread is taken to be impossible to stop.
const STOP_RESULT_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct ThreadStackSourceState {
    is_open: bool,
    seen_running: Option<Instant>,
    needs_stops_until: Option<Instant>,
    trusts_stops_until: Option<Instant>,
}

impl ThreadStackSourceState {
    /// Notes that the thread is running, and returns whether an event must be opened for it.
    pub fn note_running(&mut self, now: Instant) -> bool {
        self.seen_running = Some(now);
        !self.needs_stops(now) && !std::mem::replace(&mut self.is_open, true)
    }

    pub fn needs_stops(&self, now: Instant) -> bool {
        self.needs_stops_until.is_some_and(|until| now < until)
    }

    /// Whether stops give the thread's stacks. perf_event's samples are then left out, because only the shallow ones
    /// are complete, and they would outweigh the deep stacks.
    pub fn is_served_by_stops(&self, now: Instant) -> bool {
        self.needs_stops(now) && self.trusts_stops_until.is_some_and(|until| now < until)
    }

    pub fn fall_back_to_stops(&mut self, now: Instant) {
        if !self.needs_stops(now) {
            self.note_stack_by_stop(now);
        }
        self.needs_stops_until = Some(now + FALLBACK_DURATION);
    }

    pub fn note_stack_by_stop(&mut self, now: Instant) {
        self.trusts_stops_until = Some(now + STOP_RESULT_TIMEOUT);
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    /// Returns whether the thread's event is to be closed.
    pub fn close_if_idle(&mut self, has_run: bool, now: Instant) -> bool {
        self.seen_running = has_run.then_some(now).or(self.seen_running);
        self.is_open &= self.seen_running.is_some_and(|seen| now < seen + IDLE_TIMEOUT);
        !self.is_open
    }
}
