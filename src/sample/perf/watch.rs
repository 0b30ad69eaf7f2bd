//! One thread's event, and turning its samples into catches.

use crate::recording::{Micros, Record, SamplingObstacle, StackCapture, StackEnd};
use crate::sample::budget::Pace;
use crate::sample::faults::fault_in_sample;
use crate::sample::log::Log;
use crate::sample::snapshot::Snapshot;
use crate::sample::subject::Subject;
use crate::sys::perf_event::{self, PerfEvent, PerfOpenError, PerfSample, PerfScope, StackCopySize};
use nix::errno::Errno;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// The first sample comes this soon, since many threads never run for a whole interval.
const FIRST_PERIOD: Duration = Duration::from_micros(300);
/// A thread that has not given it by then is not about to end.
const HASTE: Duration = Duration::from_millis(10);
/// For debuggers, their helpers and the driver's own threads.
const SPARSE_PERIOD: Duration = Duration::from_millis(10);

pub struct Watch {
    subject: Weak<Subject>,
    event: PerfEvent,
    opened: Instant,
    period: Duration,
    /// The event still has its first period.
    is_new: bool,
    depth: StackCopySize,
    scope: PerfScope,
}

impl Watch {
    pub fn open(subject: &Arc<Subject>, pace: Pace, interval: Duration, scope: PerfScope, log: &Log) -> Option<Self> {
        let period = if matches!(pace, Pace::Sparse | Pace::Rare) { interval.max(SPARSE_PERIOD) } else { interval };
        // A round period would lock on to a program's own rhythm.
        let period = period.mul_f64(0.955 + 0.02 * fastrand::f64());
        let event = open(subject, period, StackCopySize::Usual, scope, log)?;
        Some(Self {
            subject: Arc::downgrade(subject),
            event,
            opened: Instant::now(),
            period,
            is_new: true,
            depth: StackCopySize::Usual,
            scope,
        })
    }

    /// How long its samples can wait.
    pub fn patience(&self) -> Duration {
        if self.is_new && self.opened.elapsed() < HASTE { self.period.min(2 * FIRST_PERIOD) } else { self.period }
    }

    /// Returns whether the event is still needed.
    pub fn read(&mut self, buffer: &mut Vec<u8>, log: &Log) -> bool {
        let Some(subject) = self.subject.upgrade() else { return false };
        let (mut has_first, mut has_run) = (false, false);
        while let Some(record) = self.event.next(buffer) {
            has_run = true;
            match record {
                // The first period gives more samples than are wanted.
                perf_event::PerfRecord::Lost(_) if self.opened.elapsed() < 4 * self.period || self.is_new => {}
                perf_event::PerfRecord::Lost(count) => _ = log.lost_samples.fetch_add(count, Ordering::Relaxed),
                perf_event::PerfRecord::Mapped(range) => subject.space.note_mapping(range),
                perf_event::PerfRecord::Sample(sample) if !has_first => {
                    has_first = self.is_new;
                    if !self.record(&subject, &sample, log) {
                        let Some(event) = open(&subject, self.period, StackCopySize::Greatest, self.scope, log) else {
                            return false;
                        };
                        (self.event, self.depth, self.is_new, self.opened) =
                            (event, StackCopySize::Greatest, true, Instant::now());
                        return true;
                    }
                }
                _ => {}
            }
        }
        if has_first {
            self.event.set_period(self.period);
            (self.is_new, self.opened) = (false, Instant::now());
        }
        // After a pause of dbgprof's own the thread only seems idle, and a loss is told with the next sample.
        !subject.coverage.lock().close_if_idle(has_run, Instant::now())
    }

    /// Returns false if the stack needs a deeper copy that can be had.
    fn record(&self, subject: &Subject, sample: &PerfSample, log: &Log) -> bool {
        let snapshot = Snapshot::of_copy(subject, sample.registers.for_unwinding(), sample.stack);
        let Some((trace, has_run_out)) = snapshot.walk_copy(|| self.event.mappings_ahead()) else { return true };
        let now = Instant::now();
        if has_run_out && trace.end != StackEnd::Complete {
            if self.depth == StackCopySize::Usual {
                return false;
            }
            // The rest of the stack may have changed since, and would make a stack that never was.
            subject.coverage.lock().leave_to_stops(now);
            log.obstacle(SamplingObstacle::DeepStacks);
        }
        if !subject.coverage.lock().is_served_by_stops(now) {
            log.send(Record::Catch(StackCapture {
                at: log.time_of(now) - sample.age.into(),
                thread: subject.id,
                stack: subject.space.catalog.stack(&trace),
                held: Micros(0),
                fault: fault_in_sample(subject, sample),
                was_queued: false,
            }));
        }
        true
    }
}

fn open(subject: &Subject, period: Duration, depth: StackCopySize, scope: PerfScope, log: &Log) -> Option<PerfEvent> {
    let event = PerfEvent::open(subject.tid, period.min(FIRST_PERIOD), depth, scope);
    if let Err(refusal) = event {
        let mut coverage = subject.coverage.lock();
        coverage.close();
        if refusal != PerfOpenError::Open(Errno::ESRCH) {
            coverage.leave_to_stops(Instant::now());
        }
        if matches!(refusal, PerfOpenError::Ring | PerfOpenError::Open(Errno::EMFILE)) {
            log.obstacle(SamplingObstacle::OutOfRings);
        }
    }
    event.ok()
}
