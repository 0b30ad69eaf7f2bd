//! Tells whether a thread has done nothing but short turns of work for some time, as in a debugged launch loop.

use crate::recording::{Micros, Sample, ThreadState};
use std::time::{Duration, Instant};

/// The wakes are counted over this time.
const COUNTING_TIME: Duration = Duration::from_millis(20);
/// It is this long for a thread that the debugger stops. Such a thread is held at one place, and only borrows show the rest of
/// its loop.
const COUNTING_TIME_WITH_STOPS: Duration = Duration::from_secs(3);
/// A thread that is stopped again and again is seen held within this time.
const SINCE_LAST_STOP: Duration = Duration::from_millis(50);
/// Wakes are frequent if they are this close on average, and a turn is short if it takes less.
const SHORT_TURN: Micros = Micros(1_000);
/// This much CPU time without a short turn is other work. Its stacks would be missed if the thread gave only a few a second.
const OTHER_WORK: Micros = Micros(15_000);

#[derive(Debug, Default)]
pub struct FrequentWakeSigns {
    counting_since: Option<Instant>,
    wakes: u64,
    last_held: Option<Instant>,
    ran_in_long_turns: Micros,
    are_present: bool,
}

impl FrequentWakeSigns {
    pub fn note_sample(&mut self, &Sample { state, growth, .. }: &Sample, now: Instant) {
        if matches!(state, ThreadState::Held(_)) {
            self.last_held = Some(now);
        }
        let is_being_stopped = self.last_held.is_some_and(|held| now - held < SINCE_LAST_STOP);
        let counting_time = if is_being_stopped { COUNTING_TIME_WITH_STOPS } else { COUNTING_TIME };
        let has_short_turns = growth.ran.0 < SHORT_TURN.0 * growth.timeslices;
        self.ran_in_long_turns = if has_short_turns { Micros(0) } else { self.ran_in_long_turns + growth.ran };
        self.wakes += growth.timeslices;
        let counted = now - *self.counting_since.get_or_insert(now);
        let does_other_work = self.ran_in_long_turns >= OTHER_WORK;
        if does_other_work || counted >= counting_time {
            self.are_present = !does_other_work && Micros::from(counted).0 <= SHORT_TURN.0 * self.wakes;
            (self.counting_since, self.wakes) = (Some(now), 0);
        }
    }

    pub fn are_present(&self) -> bool {
        self.are_present
    }
}
