//! Limits how often a running thread is stopped.

use std::time::{Duration, Instant};

/// The share of a thread's time that the measured stops may take. The time that the thread's CPU needs to wake up again
/// cannot be measured, and adds up to as much again.
const STOPPED_SHARE: f64 = 0.015;
/// Whatever stops cost, a busy thread gives more than 25 stacks a second.
const LONGEST_PAUSE: Duration = Duration::from_millis(30);
/// A thread that wakes this often takes turns with others, as in a debugged launch loop. A borrow of 0.3 ms slowed such a
/// loop for the next 15 ms, by 1 to 3 ms in all.
const TIME_BETWEEN_FREQUENT_WAKES: Duration = Duration::from_millis(1);
/// Such a thread is borrowed at the full rate for this long, so that a short run has enough stacks.
const FULL_RATE_WITH_FREQUENT_WAKES: Duration = Duration::from_secs(3);
/// After that its pauses are this many times as long. Its waits still give stacks at every tick.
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

#[derive(Debug, Default)]
pub struct ThreadStopBudget {
    is_stop_in_progress: bool,
    /// The number of stops in a row that the kernel has refused.
    pub refusals: u32,
    paused_until: Option<Instant>,
    /// When the last borrow began, and the thread's count of timeslices then.
    last_borrow: Option<(Instant, u64)>,
    /// It grows while the thread wakes often, and shrinks while it does not.
    time_with_frequent_wakes: Duration,
    is_spared: bool,
}

impl ThreadStopBudget {
    /// Returns whether a stop may begin now. If it may, the caller must call [`Self::finish`] afterwards.
    pub fn try_begin(&mut self, now: Instant) -> bool {
        let may_begin = !self.is_stop_in_progress && self.paused_until.is_none_or(|until| until <= now);
        self.is_stop_in_progress |= may_begin;
        may_begin
    }

    /// Notes how often the thread had been given a CPU when a borrow began.
    pub fn note_borrow(&mut self, began: Instant, timeslices: u64) {
        let Some((before, earlier_timeslices)) = self.last_borrow.replace((began, timeslices)) else { return };
        let (length, wakes) = (began - before, timeslices.saturating_sub(earlier_timeslices));
        let wakes_often = length.as_secs_f64() <= wakes as f64 * TIME_BETWEEN_FREQUENT_WAKES.as_secs_f64();
        self.time_with_frequent_wakes = match wakes_often {
            true => (self.time_with_frequent_wakes + length).min(2 * FULL_RATE_WITH_FREQUENT_WAKES),
            false => self.time_with_frequent_wakes.saturating_sub(length),
        };
        self.is_spared = wakes_often && self.time_with_frequent_wakes > FULL_RATE_WITH_FREQUENT_WAKES;
    }

    pub fn finish(&mut self, began: Instant, cost: Duration, rate: ThreadStopRate) {
        self.is_stop_in_progress = false;
        // An attempt that stopped nothing has slowed nothing.
        let is_spared = self.is_spared && !cost.is_zero();
        let longest_pause = LONGEST_PAUSE * if is_spared { PAUSE_FACTOR_WITH_FREQUENT_WAKES } else { 1 };
        let pause = match rate {
            ThreadStopRate::WithinBudget if is_spared => longest_pause,
            ThreadStopRate::WithinBudget => cost.div_f64(STOPPED_SHARE).min(LONGEST_PAUSE),
            ThreadStopRate::EveryTick => Duration::ZERO,
            ThreadStopRate::Low => longest_pause,
            ThreadStopRate::VeryLow => longest_pause * 10,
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

    /// The borrows in each second, for a thread that wakes this often in each of those seconds.
    fn borrows_by_second<const SECONDS: usize>(wakes_by_second: [u64; SECONDS]) -> [usize; SECONDS] {
        let (mut now, mut timeslices, mut stop_budget) = (Instant::now(), 0, ThreadStopBudget::default());
        wakes_by_second.map(|wakes| {
            let borrows = (0..200).filter(|_| {
                (now, timeslices) = (now + Duration::from_millis(5), timeslices + wakes / 200);
                let begins = stop_budget.try_begin(now);
                if begins {
                    stop_budget.note_borrow(now, timeslices);
                    stop_budget.finish(now, Duration::from_micros(500), ThreadStopRate::WithinBudget);
                }
                begins
            });
            borrows.count()
        })
    }

    #[test]
    fn a_thread_that_keeps_waking_often_is_borrowed_less_until_it_stops_that() {
        let [first, _, third, _, fifth, _, after] = borrows_by_second([10_000, 10_000, 10_000, 10_000, 10_000, 0, 0]);
        assert!([first, third, after].iter().all(|&borrows| borrows > 25) && (3..=4).contains(&fifth));
        assert!(borrows_by_second([400; 6]).iter().all(|&borrows| borrows > 25));
    }

    #[test]
    fn one_stop_at_a_time() {
        let (now, mut stop_budget) = (Instant::now(), ThreadStopBudget::default());
        assert!(stop_budget.try_begin(now));
        assert!(!stop_budget.try_begin(now + Duration::from_secs(1)));
    }
}
