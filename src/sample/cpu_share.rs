//! Keeps dbgprof's share of the CPUs small while the program wants all of them.
//!
//! With no CPU to spare, whatever dbgprof does takes a thread of the program off its CPU. If the threads wait for each other,
//! as at OpenMP's barriers, all of them lose that time.

use std::num::NonZeroU32;
use std::time::Duration;

/// The share of the wall time for which dbgprof may use a CPU that the program wants.
const ALLOWED_SHARE: f64 = 0.008;
/// The ticks are judged in groups of this many at the full rate. Rarer ticks come in smaller groups, so that the rate soon
/// rises again.
const TICKS_IN_A_GROUP: u32 = 24;
const FEWEST_TICKS_IN_A_GROUP: u32 = 3;
/// At the default rate this leaves 12 ticks a second.
const LARGEST_FACTOR: u32 = 16;
/// The pauses between stops are several ticks long anyway, so they grow this much less than the interval.
const TICKS_IN_A_PAUSE: u32 = 4;

pub struct CpuShareLimiter {
    cpus: usize,
    /// dbgprof's CPU time at the previous tick.
    cpu_time: Duration,
    /// dbgprof's CPU time while the program wanted every CPU, in the whole run and in this group of ticks.
    pub competing: Duration,
    competing_in_group: Duration,
    ticks_in_group: u32,
    has_stop_in_group: bool,
    /// The interval between ticks is this many times the one that was asked for.
    factor: NonZeroU32,
}

impl CpuShareLimiter {
    pub fn new(cpus: usize, cpu_time: Duration) -> Self {
        Self {
            cpus,
            cpu_time,
            competing: Duration::ZERO,
            competing_in_group: Duration::ZERO,
            ticks_in_group: 0,
            has_stop_in_group: false,
            factor: NonZeroU32::MIN,
        }
    }

    /// `cpu_time` is that of all dbgprof's threads so far.
    pub fn note_tick(&mut self, running_threads: usize, cpu_time: Duration) {
        let used = cpu_time.saturating_sub(std::mem::replace(&mut self.cpu_time, cpu_time));
        if running_threads >= self.cpus {
            self.competing += used;
            self.competing_in_group += used;
        }
        self.ticks_in_group += 1;
    }

    /// Notes that a debugger holds a thread. Its stops cost far more than the ticks, and only many ticks tell them apart.
    pub fn note_stop(&mut self) {
        self.has_stop_in_group = true;
    }

    /// How many times as long as usual a thread is left alone after a stop.
    pub fn pause_factor(&self) -> u32 {
        self.factor.get().div_ceil(TICKS_IN_A_PAUSE)
    }

    /// Returns the interval from now on, if it has to change. `shortest` is the one that was asked for.
    pub fn new_interval(&mut self, shortest: Duration) -> Option<Duration> {
        if self.ticks_in_group < (TICKS_IN_A_GROUP / self.factor).max(FEWEST_TICKS_IN_A_GROUP) {
            return None;
        }
        let each_tick = std::mem::take(&mut self.competing_in_group) / std::mem::take(&mut self.ticks_in_group);
        let needed = (each_tick.div_duration_f64(shortest) / ALLOWED_SHARE).ceil() as u32;
        let needed = if std::mem::take(&mut self.has_stop_in_group) { 1 } else { needed };
        let needed = NonZeroU32::new(needed.min(LARGEST_FACTOR)).unwrap_or(NonZeroU32::MIN);
        // Each change is recorded, so the rate rises again only if it can double.
        let must_change = needed > self.factor || needed.get() * 2 <= self.factor.get();
        must_change.then(|| {
            self.factor = needed;
            shortest * needed.get()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_millis(5);

    /// Each group has its running threads on two CPUs, and the microseconds that each of its ticks costs.
    fn intervals_after<const COUNT: usize>(groups: [(usize, u64); COUNT]) -> ([Option<u128>; COUNT], Duration) {
        let mut cpu_time = Duration::ZERO;
        let mut limiter = CpuShareLimiter::new(2, cpu_time);
        let intervals = groups.map(|(running_threads, cost)| {
            for _ in 0..TICKS_IN_A_GROUP {
                cpu_time += Duration::from_micros(cost);
                limiter.note_tick(running_threads, cpu_time);
            }
            limiter.new_interval(INTERVAL).map(|interval| interval.as_millis())
        });
        (intervals, limiter.competing)
    }

    #[test]
    fn ticks_become_rarer_only_while_no_cpu_is_free() {
        let (intervals, competing) = intervals_after([(1, 150), (2, 150), (2, 110), (2, 9_000), (1, 150)]);
        assert_eq!(intervals, [None, Some(20), None, Some(80), Some(5)]);
        assert_eq!(competing, Duration::from_micros(150 + 110 + 9_000) * TICKS_IN_A_GROUP);
    }

    #[test]
    fn the_full_rate_stays_while_a_debugger_stops_the_program() {
        let mut limiter = CpuShareLimiter::new(2, Duration::ZERO);
        (1..=TICKS_IN_A_GROUP).for_each(|tick| limiter.note_tick(2, Duration::from_millis(tick.into())));
        limiter.note_stop();
        assert_eq!(limiter.new_interval(INTERVAL), None);
    }
}
