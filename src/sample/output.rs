//! Collects the records and counts that the sampler's threads produce during one run.

use super::thinning::TickStride;
use crate::recording::{Micros, Record, RecordSink, SamplingObstacle};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

pub struct SamplerSharedState {
    pub start: Instant,
    sink: RecordSink,
    obstacles: Mutex<BTreeSet<SamplingObstacle>>,
    pub leaked_signals: AtomicU32,
    pub lost_samples: AtomicU64,
    pub ticks: AtomicU32,
    pub tick_stride: Mutex<TickStride>,
    pub debugger: OnceLock<PathBuf>,
    pub has_debugger_now: AtomicBool,
    is_closed: AtomicBool,
}

impl SamplerSharedState {
    pub fn new(start: Instant, sink: RecordSink) -> Self {
        let (obstacles, leaked_signals, lost_samples, ticks, debugger, has_debugger_now, is_closed) =
            Default::default();
        let tick_stride = Mutex::new(TickStride::EVERY_TICK);
        Self {
            start,
            sink,
            obstacles,
            leaked_signals,
            lost_samples,
            ticks,
            tick_stride,
            debugger,
            has_debugger_now,
            is_closed,
        }
    }

    pub fn time_of(&self, moment: Instant) -> Micros {
        (moment - self.start).into()
    }

    pub fn send(&self, record: Record) {
        if !self.is_closed.load(Ordering::SeqCst) {
            self.sink.send(record);
        }
    }

    /// Records why some stacks cannot be read. Each kind of obstacle is recorded once.
    pub fn note_obstacle(&self, obstacle: SamplingObstacle) {
        if self.obstacles.lock().insert(obstacle) {
            self.send(Record::Obstacle(obstacle));
        }
    }

    /// Discards all later records. The result of a stop that arrives after the run's end must not land in the next run.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }
}
