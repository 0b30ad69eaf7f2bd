//! Decides how many ticks of a long run make one recorded tick, so that its recording stays small enough to read quickly.
//!
//! The benchmark includes this file, so it uses nothing else of dbgprof.

use std::collections::VecDeque;
use std::num::NonZeroU32;

/// The stride is chosen anew after this many ticks, which is ten seconds at the default rate.
const TICKS_IN_A_PERIOD: u32 = 2_000;
/// It follows from the samples of this many periods, which is a minute. A shorter run keeps every tick.
const PERIODS: usize = 6;
/// This is 250 a second. One busy thread stays below it, and an hour at this pace is read in under two seconds.
const SAMPLES_IN_THOSE_PERIODS: u32 = 15_000;
/// At the default rate this leaves ten ticks a second.
const LONGEST_STRIDE: u32 = 20;

/// One tick in this many is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickStride(pub NonZeroU32);

impl TickStride {
    pub const EVERY_TICK: Self = Self(NonZeroU32::MIN);

    pub fn ticks(self) -> u32 {
        self.0.get()
    }
}

#[derive(Default)]
pub struct RecentSampleCounts {
    of_past_periods: VecDeque<u32>,
    samples_in_period: u32,
    ticks_in_period: u32,
}

impl RecentSampleCounts {
    /// Every tick counts, whether it is recorded or not.
    pub fn add_tick(&mut self, samples: usize) {
        self.samples_in_period += samples as u32;
        self.ticks_in_period += 1;
        if self.ticks_in_period == TICKS_IN_A_PERIOD {
            self.of_past_periods.truncate(PERIODS - 1);
            self.of_past_periods.push_front(self.samples_in_period);
            (self.samples_in_period, self.ticks_in_period) = (0, 0);
        }
    }

    pub fn stride(&self) -> TickStride {
        let samples = if self.of_past_periods.len() == PERIODS { self.of_past_periods.iter().sum() } else { 0u32 };
        let ticks = samples.div_ceil(SAMPLES_IN_THOSE_PERIODS).min(LONGEST_STRIDE);
        NonZeroU32::new(ticks).map_or(TickStride::EVERY_TICK, TickStride)
    }
}
