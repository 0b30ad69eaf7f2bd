//! Limits how often a running thread is stopped.

use std::time::{Duration, Instant};

/// The share of a thread's time that the measured stops may take. The time that the thread's CPU needs to wake up again
/// cannot be measured, and adds up to as much again.
const STOPPED_SHARE: f64 = 0.015;
/// Whatever stops cost, a busy thread gives more than 25 stacks a second.
const LONGEST_PAUSE: Duration = Duration::from_millis(30);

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

#[derive(Debug, Default)]
pub struct ThreadStopBudget {
    is_stop_in_progress: bool,
    /// The number of stops in a row that the kernel has refused.
    pub refusals: u32,
    paused_until: Option<Instant>,
}

impl ThreadStopBudget {
    /// Returns whether a stop may begin now. If it may, the caller must call [`Self::finish`] afterwards.
    pub fn try_begin(&mut self, now: Instant) -> bool {
        let may_begin = !self.is_stop_in_progress && self.paused_until.is_none_or(|until| until <= now);
        self.is_stop_in_progress |= may_begin;
        may_begin
    }

    pub fn finish(&mut self, began: Instant, cost: Duration, rate: ThreadStopRate) {
        self.is_stop_in_progress = false;
        let pause = match rate {
            ThreadStopRate::WithinBudget => cost.div_f64(STOPPED_SHARE).min(LONGEST_PAUSE),
            ThreadStopRate::EveryTick => Duration::ZERO,
            ThreadStopRate::Low => LONGEST_PAUSE,
            ThreadStopRate::VeryLow => LONGEST_PAUSE * 10,
        };
        self.pause_until(began + pause);
    }

    pub fn pause_until(&mut self, moment: Instant) {
        self.paused_until = self.paused_until.max(Some(moment));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn one_stop_at_a_time() {
        let (now, mut stop_budget) = (Instant::now(), ThreadStopBudget::default());
        assert!(stop_budget.try_begin(now));
        assert!(!stop_budget.try_begin(now + Duration::from_secs(1)));
    }
}
