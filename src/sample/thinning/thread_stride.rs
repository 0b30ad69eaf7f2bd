//! Lengthens the period of a thread's perf event while ticks are thinned.

use super::stride::TickStride;
use std::time::{Duration, Instant};

/// The thread's share of a CPU is measured over this time.
const MEASURING_TIME: Duration = Duration::from_secs(1);

/// The period is in CPU time. It is chosen so that the thread gives about one stack for each recorded tick, and so a thread
/// that seldom runs keeps its period.
pub struct ThreadSampleStride {
    shortest_period: Duration,
    factor: u32,
    samples: u32,
    counting_since: Instant,
}

impl ThreadSampleStride {
    pub fn new(shortest_period: Duration, now: Instant) -> Self {
        Self { shortest_period, factor: 1, samples: 0, counting_since: now }
    }

    pub fn period(&self) -> Duration {
        self.shortest_period * self.factor
    }

    pub fn note_sample(&mut self) {
        self.samples += 1;
    }

    /// Returns whether the period has changed.
    pub fn adapt(&mut self, stride: TickStride, now: Instant) -> bool {
        let (before, counted) = (self.factor, now - self.counting_since);
        if counted >= MEASURING_TIME {
            let share_of_cpu = (self.period() * self.samples).div_duration_f64(counted);
            self.factor = (share_of_cpu * f64::from(stride.ticks())).round() as u32;
            (self.samples, self.counting_since) = (0, now);
        }
        self.factor = self.factor.clamp(1, stride.ticks());
        self.factor != before
    }
}
