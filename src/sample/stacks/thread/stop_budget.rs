//! Limits how often a running thread is stopped.

use super::frequent_wakes::FrequentWakeSigns;
use std::time::{Duration, Instant};

/// The share of a thread's time that the measured stops may take. The time that the thread's CPU needs to wake up again
/// cannot be measured, and adds up to as much again.
const STOPPED_SHARE: f64 = 0.015;
/// Whatever stops cost, a busy thread gives more than 25 stacks a second.
const LONGEST_PAUSE: Duration = Duration::from_millis(30);
/// While a thread wakes very often, its pauses after a borrow are this many times the longest. In a debugged launch loop a
/// borrow of 0.3 ms slowed the next 15 ms, by 1 to 3 ms in all. The thread's waits still give stacks at every tick.
const PAUSE_FACTOR_WITH_FREQUENT_WAKES: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStopRate {
    /// The thread is stopped as often as the budget allows.
    WithinBudget,
    /// The thread is stopped at every tick, since the user named the rate.
    EveryTick,
    /// The thread is stopped at the budget's lowest rate. This is for debuggers, since the program waits for them.
    Low,
    /// The thread is stopped a few times a second. This is for the driver's own threads and the debugger's helper,
    /// which take none of the ledger's time but do hold the program up.
    VeryLow,
}

impl ThreadStopRate {
    fn longest_pause(self) -> Duration {
        match self {
            Self::EveryTick => Duration::ZERO,
            Self::WithinBudget | Self::Low => LONGEST_PAUSE,
            Self::VeryLow => LONGEST_PAUSE * 10,
        }
    }
}

#[derive(Debug, Default)]
pub struct ThreadStopBudget {
    is_stop_in_progress: bool,
    /// The number of stops in a row that the kernel has refused.
    pub refusals: u32,
    paused_until: Option<Instant>,
    pub frequent_wakes: FrequentWakeSigns,
    /// This pause holds only for as long as the thread wakes often.
    paused_for_wakes_until: Option<Instant>,
}

impl ThreadStopBudget {
    /// Returns whether a stop may begin now. If it may, the caller must call [`Self::finish`] afterwards.
    pub fn try_begin(&mut self, now: Instant) -> bool {
        let until = self.paused_until.max(self.paused_for_wakes_until.filter(|_| self.frequent_wakes.are_present()));
        let may_begin = !self.is_stop_in_progress && until.is_none_or(|until| until <= now);
        self.is_stop_in_progress |= may_begin;
        may_begin
    }

    pub fn finish(&mut self, began: Instant, cost: Duration, rate: ThreadStopRate) {
        self.is_stop_in_progress = false;
        let pause = match rate {
            ThreadStopRate::WithinBudget => cost.div_f64(STOPPED_SHARE).min(LONGEST_PAUSE),
            _ => rate.longest_pause(),
        };
        self.pause_until(began + pause);
    }

    /// Notes that a borrow has held the thread.
    pub fn note_borrow(&mut self, began: Instant, rate: ThreadStopRate) {
        self.paused_for_wakes_until = Some(began + rate.longest_pause() * PAUSE_FACTOR_WITH_FREQUENT_WAKES);
    }

    pub fn pause_until(&mut self, moment: Instant) {
        self.paused_until = self.paused_until.max(Some(moment));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{Micros, ThreadCounterDeltas};

    fn stops_in_a_second(cost_us: u64, rate: ThreadStopRate) -> usize {
        let (start, mut stop_budget) = (Instant::now(), ThreadStopBudget::default());
        let ticks = (0..200).map(|tick| start + Duration::from_millis(5 * tick));
        ticks
            .filter(|&now| {
                stop_budget
                    .try_begin(now)
                    .then(|| stop_budget.finish(now, Duration::from_micros(cost_us), rate))
                    .is_some()
            })
            .count()
    }

    #[test]
    fn costly_stops_are_made_less_often_down_to_a_minimum_rate() {
        assert_eq!(stops_in_a_second(70, ThreadStopRate::WithinBudget), 200);
        assert_eq!(stops_in_a_second(145, ThreadStopRate::WithinBudget), 100);
        assert!((25..40).contains(&stops_in_a_second(5_000, ThreadStopRate::WithinBudget)));
        assert_eq!(stops_in_a_second(1_000, ThreadStopRate::EveryTick), 200);
    }

    /// The borrows in each of these stretches, which are given as milliseconds and the thread's wakes in each tick.
    fn borrows_in<const COUNT: usize>(stretches: [(u32, u64); COUNT]) -> [usize; COUNT] {
        let (mut now, mut stop_budget) = (Instant::now(), ThreadStopBudget::default());
        stretches.map(|(milliseconds, timeslices)| {
            let growth = ThreadCounterDeltas { ran: Micros(4_000), timeslices, ..ThreadCounterDeltas::default() };
            let borrows = (0..milliseconds / 5).filter(|_| {
                now += Duration::from_millis(5);
                stop_budget.frequent_wakes.note_sample(growth, now);
                let begins = stop_budget.try_begin(now);
                if begins {
                    stop_budget.note_borrow(now, ThreadStopRate::WithinBudget);
                    stop_budget.finish(now, Duration::from_micros(500), ThreadStopRate::WithinBudget);
                }
                begins
            });
            borrows.count()
        })
    }

    #[test]
    fn a_thread_that_only_wakes_often_is_borrowed_less_until_it_does_other_work() {
        assert_eq!(borrows_in([(3_000, 50), (3_000, 50), (110, 0), (2_700, 50)]), [100, 10, 4, 90]);
        assert_eq!(borrows_in([(3_000, 2), (3_000, 2)]), [100, 100]);
    }

    #[test]
    fn one_stop_at_a_time() {
        let (now, mut stop_budget) = (Instant::now(), ThreadStopBudget::default());
        assert!(stop_budget.try_begin(now));
        assert!(!stop_budget.try_begin(now + Duration::from_secs(1)));
    }
}
