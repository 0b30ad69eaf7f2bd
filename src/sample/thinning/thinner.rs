//! Turns the ticks that were sampled into those that are recorded.

use super::stride::{RecentSampleCounts, TickStride};
use crate::recording::{IntervalChange, Micros, Record, Sample, ThreadId, Tick};
use std::collections::BTreeMap;

/// Records one tick of each block of ticks. It lies at a random place in its block, so that the recorded ticks cannot lock
/// on to a program's rhythm.
pub struct TickThinner {
    interval: Micros,
    counts: RecentSampleCounts,
    stride: TickStride,
    place_in_block: u32,
    recorded_place: u32,
    /// Each thread's latest sample since the last recorded tick, with the sum of its counters since then.
    unrecorded: BTreeMap<ThreadId, Sample>,
    last_unrecorded_tick: Option<Micros>,
    random: fastrand::Rng,
}

impl TickThinner {
    pub fn new(interval: Micros, random: fastrand::Rng) -> Self {
        let (counts, place_in_block, recorded_place, unrecorded, last_unrecorded_tick) = Default::default();
        let stride = TickStride::EVERY_TICK;
        Self { interval, counts, stride, place_in_block, recorded_place, unrecorded, last_unrecorded_tick, random }
    }

    pub fn stride(&self) -> TickStride {
        self.stride
    }

    pub fn records_next_tick(&self) -> bool {
        self.place_in_block == self.recorded_place
    }

    /// Records every tick again from the next on, as at the start of the run. This is for the debugger's prompt and its
    /// commands, which are too short to be timed with fewer ticks.
    pub fn start_afresh(&mut self) {
        self.counts = RecentSampleCounts::default();
        self.place_in_block = self.stride.ticks() - 1;
        self.recorded_place = self.place_in_block;
    }

    /// Notes that ticks are made at another interval from now on, and returns the record that says so.
    pub fn set_interval(&mut self, after: Micros, interval: Micros) -> Record {
        self.interval = interval;
        self.interval_record(after)
    }

    fn interval_record(&self, after: Micros) -> Record {
        Record::Interval(IntervalChange { after, interval: Micros(self.interval.0 * u64::from(self.stride.ticks())) })
    }

    /// Returns what is to be recorded now.
    pub fn add(&mut self, tick: Tick) -> impl Iterator<Item = Record> + use<> {
        let at = tick.at;
        self.counts.add_tick(tick.samples.len());
        let recorded = if self.stride == TickStride::EVERY_TICK && self.last_unrecorded_tick.is_none() {
            Some(Record::Tick(tick))
        } else {
            self.hold_back(tick);
            self.records_next_tick().then(|| self.take_unrecorded()).flatten()
        };
        self.place_in_block += 1;
        let change = (self.place_in_block == self.stride.ticks()).then(|| self.begin_block(at)).flatten();
        recorded.into_iter().chain(change)
    }

    /// Returns a last tick with all that has not been recorded.
    pub fn finish(mut self) -> Option<Record> {
        self.take_unrecorded()
    }

    fn take_unrecorded(&mut self) -> Option<Record> {
        let at = self.last_unrecorded_tick.take()?;
        Some(Record::Tick(Tick { at, samples: std::mem::take(&mut self.unrecorded).into_values().collect() }))
    }

    fn hold_back(&mut self, tick: Tick) {
        self.last_unrecorded_tick = Some(tick.at);
        for mut sample in tick.samples {
            sample.growth += self.unrecorded.get(&sample.thread).map(|earlier| earlier.growth).unwrap_or_default();
            self.unrecorded.insert(sample.thread, sample);
        }
    }

    fn begin_block(&mut self, after: Micros) -> Option<Record> {
        let before = std::mem::replace(&mut self.stride, self.counts.stride());
        (self.place_in_block, self.recorded_place) = (0, self.random.u32(..self.stride.ticks()));
        (self.stride != before).then(|| self.interval_record(after))
    }
}
