//! Collects the records and counts that the sampler's threads produce during one run.

use super::thinning::TickStride;
use crate::recording::{Micros, Record, RecordSink, SamplingObstacle, StopHazard};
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
    stop_hazards: Mutex<BTreeSet<StopHazard>>,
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
        Self {
            start,
            sink,
            obstacles: Mutex::default(),
            stop_hazards: Mutex::default(),
            leaked_signals: AtomicU32::new(0),
            lost_samples: AtomicU64::new(0),
            ticks: AtomicU32::new(0),
            tick_stride: Mutex::new(TickStride::EVERY_TICK),
            debugger: OnceLock::new(),
            has_debugger_now: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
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

    pub fn note_stop_hazard(&self, hazard: StopHazard) {
        if self.stop_hazards.lock().insert(hazard) {
            self.send(Record::StopHazard(hazard));
        }
    }

    /// Discards all later records. The result of a stop that arrives after the run's end must not land in the next run.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }
}
