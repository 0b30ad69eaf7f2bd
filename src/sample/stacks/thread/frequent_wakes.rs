//! Tells whether a thread has done nothing but short turns of work for some time, as in a debugged launch loop.

use crate::recording::{Micros, ThreadCounterDeltas};
use std::time::{Duration, Instant};

/// The wakes are counted over this time. A short run therefore keeps all of its stacks.
const COUNTING_TIME: Duration = Duration::from_secs(3);
/// Wakes are frequent if they are this close on average, and a turn is short if it takes less.
const SHORT_TURN: Micros = Micros(1_000);
/// This much CPU time without a short turn is other work. Its stacks would be missed if the thread gave only a few a second.
const OTHER_WORK: Micros = Micros(15_000);

#[derive(Debug, Default)]
pub struct FrequentWakeSigns {
    counting_since: Option<Instant>,
    wakes: u64,
    ran_in_long_turns: Micros,
    are_present: bool,
}

impl FrequentWakeSigns {
    pub fn note_sample(&mut self, growth: ThreadCounterDeltas, now: Instant) {
        let has_short_turns = growth.ran.0 < SHORT_TURN.0 * growth.timeslices;
        self.ran_in_long_turns = if has_short_turns { Micros(0) } else { self.ran_in_long_turns + growth.ran };
        self.wakes += growth.timeslices;
        let counted = now - *self.counting_since.get_or_insert(now);
        let does_other_work = self.ran_in_long_turns >= OTHER_WORK;
        if does_other_work || counted >= COUNTING_TIME {
            self.are_present = !does_other_work && Micros::from(counted).0 <= SHORT_TURN.0 * self.wakes;
            (self.counting_since, self.wakes) = (Some(now), 0);
        }
    }

    pub fn are_present(&self) -> bool {
        self.are_present
    }
}
