//! When to tick.

use std::time::{Duration, Instant};

/// One tick at a random moment of each interval. Even spacing would lock on to a program's own rhythm, and a delay
/// counted from the last tick would drift.
pub struct Clock {
    interval: Duration,
    slot: Instant,
    random: fastrand::Rng,
}

impl Clock {
    pub fn new(start: Instant, interval: Duration) -> Self {
        Self { interval, slot: start, random: fastrand::Rng::new() }
    }

    /// Ticks that were missed are skipped, not made up for in a burst.
    pub fn next(&mut self, now: Instant) -> Instant {
        if self.slot + self.interval < now {
            self.slot = now;
        }
        let tick = self.slot + self.interval.mul_f64(self.random.f64());
        self.slot += self.interval;
        tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_its_rate_and_skips_what_it_missed() {
        let (start, interval) = (Instant::now(), Duration::from_millis(10));
        let mut clock = Clock::new(start, interval);
        let last = (0..1000).fold(start, |now, _| clock.next(now));
        assert!((interval * 999..interval * 1000).contains(&(last - start)));
        let late = last + Duration::from_secs(1);
        assert!(clock.next(late) >= late);
    }
}
