//! How often a running thread may be stopped.

use std::time::{Duration, Instant};

/// The share of a thread's time that stops may be seen to take. The time that its CPU needs to wake up again is not seen,
/// and is up to as much again.
const SHARE: f64 = 0.015;
/// Whatever stops cost, a busy thread gives more than 25 stacks a second.
const LONGEST_REST: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Within the budget.
    Thrifty,
    /// At every tick, since the user named the rate.
    EveryTick,
    /// At the lowest rate. For debuggers, for which the program waits.
    Sparse,
    /// Now and then. For the driver's own threads and the debugger's helper, which take none of the ledger's time but
    /// do hold the program up.
    Rare,
}

#[derive(Debug, Default)]
pub struct Budget {
    is_under_way: bool,
    /// Stops in a row that the kernel has refused.
    pub refusals: u32,
    rests_until: Option<Instant>,
}

impl Budget {
    /// Whether a stop may begin now. If so, [`Self::settle`] must follow.
    pub fn begin(&mut self, now: Instant) -> bool {
        let may = !self.is_under_way && self.rests_until.is_none_or(|until| until <= now);
        self.is_under_way |= may;
        may
    }

    pub fn settle(&mut self, began: Instant, cost: Duration, pace: Pace) {
        self.is_under_way = false;
        let rest = match pace {
            Pace::Thrifty => cost.div_f64(SHARE).min(LONGEST_REST),
            Pace::EveryTick => Duration::ZERO,
            Pace::Sparse => LONGEST_REST,
            Pace::Rare => LONGEST_REST * 10,
        };
        self.rest_until(began + rest);
    }

    pub fn rest_until(&mut self, moment: Instant) {
        self.rests_until = self.rests_until.max(Some(moment));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops_in_a_second(cost_us: u64, pace: Pace) -> usize {
        let (start, mut budget) = (Instant::now(), Budget::default());
        let ticks = (0..200).map(|tick| start + Duration::from_millis(5 * tick));
        ticks
            .filter(|&now| {
                budget.begin(now).then(|| budget.settle(now, Duration::from_micros(cost_us), pace)).is_some()
            })
            .count()
    }

    #[test]
    fn dear_stops_are_thinned_out_but_not_below_the_floor() {
        assert_eq!(stops_in_a_second(70, Pace::Thrifty), 200);
        assert_eq!(stops_in_a_second(145, Pace::Thrifty), 100);
        assert!((25..40).contains(&stops_in_a_second(5_000, Pace::Thrifty)));
        assert_eq!(stops_in_a_second(1_000, Pace::EveryTick), 200);
    }

    #[test]
    fn one_stop_at_a_time() {
        let (now, mut budget) = (Instant::now(), Budget::default());
        assert!(budget.begin(now));
        assert!(!budget.begin(now + Duration::from_secs(1)));
    }
}
