//! Limits how often a running thread is stopped.

use super::frequent_wakes::FrequentWakeSigns;
use std::time::{Duration, Instant};

/// The share of a thread's time that the measured stops may take. The time that the thread's CPU needs to wake up again
/// cannot be measured, and adds up to as much again.
const STOPPED_SHARE: f64 = 0.015;
/// The same for all running threads of a process together, if it has several. They may wait for each other, and all then lose
/// the time for which one is stopped.
const STOPPED_SHARE_OF_TEAM: f64 = 0.005;
/// Whatever stops cost, a busy process gives more than 25 stacks a second.
const LONGEST_PAUSE: Duration = Duration::from_millis(30);
/// However many threads run, each gives a stack this often. A stack stands in for missing ones for a second.
const LONGEST_PAUSE_IN_TEAM: Duration = Duration::from_secs(1);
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

/// How busy the thread's process is when a stop is asked for.
#[derive(Clone, Copy)]
pub struct CpuLoad {
    pub running_threads: usize,
    /// It is above 1 while the program wants every CPU, since dbgprof's own work for a stop then costs more than the stop.
    pub pause_factor: u32,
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

    pub fn finish(&mut self, began: Instant, cost: Duration, rate: ThreadStopRate, load: CpuLoad) {
        self.is_stop_in_progress = false;
        let pause = match rate {
            ThreadStopRate::WithinBudget if load.running_threads > 1 => {
                let for_one = cost.div_f64(STOPPED_SHARE_OF_TEAM).min(LONGEST_PAUSE);
                for_one.mul_f64(load.running_threads as f64).min(LONGEST_PAUSE_IN_TEAM) * load.pause_factor
            }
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
    use crate::recording::{Micros, Sample, ThreadCounterDeltas, ThreadId, ThreadState, WaitKind};

    fn stops_in_a_second(cost_us: u64, rate: ThreadStopRate, running_threads: usize) -> usize {
        let start = Instant::now();
        let mut stop_budget = ThreadStopBudget::default();
        let mut stops = 0;
        for now in (0..200).map(|tick| start + Duration::from_millis(5 * tick)) {
            if stop_budget.try_begin(now) {
                stop_budget.finish(
                    now,
                    Duration::from_micros(cost_us),
                    rate,
                    CpuLoad { running_threads, pause_factor: 1 },
                );
                stops += 1;
            }
        }
        stops
    }

    #[test]
    fn costly_stops_are_made_less_often_down_to_a_minimum_rate() {
        assert_eq!(stops_in_a_second(70, ThreadStopRate::WithinBudget, 1), 200);
        assert_eq!(stops_in_a_second(145, ThreadStopRate::WithinBudget, 1), 100);
        assert!((25..40).contains(&stops_in_a_second(5_000, ThreadStopRate::WithinBudget, 1)));
        assert_eq!(stops_in_a_second(1_000, ThreadStopRate::EveryTick, 8), 200);
    }

    #[test]
    fn the_running_threads_of_a_process_share_one_budget() {
        assert_eq!(stops_in_a_second(49, ThreadStopRate::WithinBudget, 2), 50);
        assert_eq!(stops_in_a_second(49, ThreadStopRate::WithinBudget, 10), 10);
        assert_eq!(stops_in_a_second(5_000, ThreadStopRate::WithinBudget, 500), 1);
    }

    /// The borrows in each of these stretches, which are given as milliseconds and the thread's wakes in each tick.
    fn borrows_in<const COUNT: usize>(state: ThreadState, stretches: [(u32, u64); COUNT]) -> [usize; COUNT] {
        let mut now = Instant::now();
        let mut stop_budget = ThreadStopBudget::default();
        stretches.map(|(milliseconds, timeslices)| {
            let growth = ThreadCounterDeltas { ran: Micros(4_000), timeslices, ..ThreadCounterDeltas::default() };
            let sample = Sample { thread: ThreadId(0), state, stack: None, growth, trap: None };
            let borrows = (0..milliseconds / 5).filter(|_| {
                now += Duration::from_millis(5);
                stop_budget.frequent_wakes.note_sample(&sample, now);
                let begins = stop_budget.try_begin(now);
                if begins {
                    stop_budget.note_borrow(now, ThreadStopRate::WithinBudget);
                    stop_budget.finish(
                        now,
                        Duration::from_micros(500),
                        ThreadStopRate::WithinBudget,
                        CpuLoad { running_threads: 1, pause_factor: 1 },
                    );
                }
                begins
            });
            borrows.count()
        })
    }

    #[test]
    fn a_thread_that_only_wakes_often_is_borrowed_less_until_it_does_other_work() {
        let waits = ThreadState::Asleep(WaitKind::Lock);
        assert_eq!(borrows_in(waits, [(3_000, 50), (120, 0), (3_000, 50)]), [10, 4, 10]);
        assert_eq!(borrows_in(waits, [(3_000, 2), (3_000, 2)]), [100, 100]);
    }

    #[test]
    fn a_thread_that_the_debugger_keeps_stopping_gives_all_its_stacks_at_first() {
        assert_eq!(borrows_in(ThreadState::Held(None), [(3_000, 50), (3_000, 50)]), [100, 10]);
    }

    #[test]
    fn one_stop_at_a_time() {
        let now = Instant::now();
        let mut stop_budget = ThreadStopBudget::default();
        assert!(stop_budget.try_begin(now));
        assert!(!stop_budget.try_begin(now + Duration::from_secs(1)));
    }
}
