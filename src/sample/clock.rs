//! Decides when the sampler takes its next sample of all threads, which is called a tick.

use std::time::{Duration, Instant};

/// Places one tick at a random moment of each interval. Evenly spaced ticks would lock on to a program's own rhythm,
/// and a delay counted from the last tick would drift.
pub struct TickScheduler {
    interval: Duration,
    interval_start: Instant,
    random: fastrand::Rng,
}

impl TickScheduler {
    pub fn new(start: Instant, interval: Duration) -> Self {
        Self { interval, interval_start: start, random: fastrand::Rng::new() }
    }

    pub fn set_interval(&mut self, interval: Duration) {
        self.interval = interval;
    }

    /// Ticks that were missed are skipped, not made up for in a burst.
    pub fn next_tick(&mut self, now: Instant) -> Instant {
        if self.interval_start + self.interval < now {
            self.interval_start = now;
        }
        let tick = self.interval_start + self.interval.mul_f64(self.random.f64());
        self.interval_start += self.interval;
        tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_its_rate_and_skips_what_it_missed() {
        let (start, interval) = (Instant::now(), Duration::from_millis(10));
        let mut clock = TickScheduler::new(start, interval);
        let last = (0..1000).fold(start, |now, _| clock.next_tick(now));
        assert!((interval * 999..interval * 1000).contains(&(last - start)));
        let late = last + Duration::from_secs(1);
        assert!(clock.next_tick(late) >= late);
    }
}
