//! Opens one thread's perf event, and turns its samples into stacks in the recording.

use crate::linux::perf_event::{PerfEvent, PerfOpenError, PerfPrivilegeScope, PerfRecord, PerfSample, StackCopySize};
use crate::recording::{Micros, Record, RunningStackAttempt, SamplingObstacle};
use crate::sample::output::SamplerSharedState;
use crate::sample::stacks::page_faults::fault_in_sample;
use crate::sample::stacks::snapshot::{StackCopyCoverage, ThreadUnwindInput};
use crate::sample::stacks::thread::{SampledThread, ThreadStopRate};
use crate::sample::thinning::ThreadSampleStride;
use nix::errno::Errno;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

/// The first sample comes this soon, since many threads never run for a whole interval.
const FIRST_PERIOD: Duration = Duration::from_micros(300);
/// The ring buffer is read more often for this long while the first sample is due. A thread that has not given the
/// sample by then is not about to end.
const FAST_READ_DURATION: Duration = Duration::from_millis(10);
/// This period is for debuggers, their helpers and the driver's own threads.
const LOW_RATE_PERIOD: Duration = Duration::from_millis(10);

pub struct ThreadPerfEvent {
    thread: Weak<SampledThread>,
    event: PerfEvent,
    opened: Instant,
    period: Duration,
    stride: ThreadSampleStride,
    /// The event still samples at `FIRST_PERIOD`.
    has_first_period: bool,
    copy_size: StackCopySize,
    scope: PerfPrivilegeScope,
}

impl ThreadPerfEvent {
    pub fn open(
        thread: &Arc<SampledThread>,
        rate: ThreadStopRate,
        interval: Duration,
        scope: PerfPrivilegeScope,
        output: &SamplerSharedState,
    ) -> Option<Self> {
        let period = if matches!(rate, ThreadStopRate::Low | ThreadStopRate::VeryLow) {
            interval.max(LOW_RATE_PERIOD)
        } else {
            interval
        };
        // A round period would lock on to a program's own rhythm.
        let period = period.mul_f64(0.955 + 0.02 * fastrand::f64());
        let event = open_event(thread, period, StackCopySize::Usual, scope, output)?;
        Some(Self {
            thread: Arc::downgrade(thread),
            event,
            opened: Instant::now(),
            period,
            stride: ThreadSampleStride::new(period, Instant::now()),
            has_first_period: true,
            copy_size: StackCopySize::Usual,
            scope,
        })
    }

    /// Returns how long the event's samples can wait to be read.
    pub fn read_interval(&self) -> Duration {
        if self.has_first_period && self.opened.elapsed() < FAST_READ_DURATION {
            self.period.min(2 * FIRST_PERIOD)
        } else {
            self.period
        }
    }

    /// Records the samples in the ring buffer, and returns whether the event is still needed.
    pub fn read(&mut self, buffer: &mut Vec<u8>, output: &SamplerSharedState) -> bool {
        let Some(thread) = self.thread.upgrade() else { return false };
        let (mut has_first_sample, mut has_run) = (false, false);
        while let Some(record) = self.event.next(buffer) {
            has_run = true;
            match record {
                // The first period gives more samples than are wanted.
                PerfRecord::Lost(_) if self.opened.elapsed() < 4 * self.period || self.has_first_period => {}
                PerfRecord::Lost(count) => _ = output.lost_samples.fetch_add(count, Ordering::Relaxed),
                PerfRecord::Mapped(range, file) => thread.address_space.note_mapping(range, file),
                PerfRecord::Sample(sample) if !has_first_sample => {
                    has_first_sample = self.has_first_period;
                    self.stride.note_sample();
                    if !self.record(&thread, &sample, output) {
                        let Some(event) = open_event(&thread, self.period, StackCopySize::Greatest, self.scope, output)
                        else {
                            return false;
                        };
                        (self.event, self.copy_size, self.has_first_period, self.opened) =
                            (event, StackCopySize::Greatest, true, Instant::now());
                        return true;
                    }
                }
                _ => {}
            }
        }
        let has_new_period = self.stride.adapt(*output.tick_stride.lock(), Instant::now());
        if has_first_sample || (has_new_period && !self.has_first_period) {
            self.event.set_period(self.stride.period());
        }
        if has_first_sample {
            (self.has_first_period, self.opened) = (false, Instant::now());
        }
        // The thread may only seem idle because dbgprof itself was paused. The event stays open if it had records,
        // since the kernel reports lost samples only with the next sample.
        !thread.perf_coverage.lock().close_if_idle(has_run, Instant::now())
    }

    /// Returns false if the copy of the stack was too short and the kernel can make a longer one.
    fn record(&self, thread: &SampledThread, sample: &PerfSample, output: &SamplerSharedState) -> bool {
        let sampled_at = Instant::now().checked_sub(sample.age).unwrap_or(self.opened);
        let snapshot = ThreadUnwindInput::from_copy(thread, sample.registers.for_unwinding(), sample.stack, sampled_at);
        let Some((unwound, coverage)) = snapshot.walk_copy(|| self.event.unread_mappings()) else {
            return true;
        };
        let now = Instant::now();
        if coverage != StackCopyCoverage::Enough {
            if self.copy_size == StackCopySize::Usual {
                return false;
            }
            // The rest of the stack may have changed since the sample, so reading it could give a stack that never
            // existed.
            thread.perf_coverage.lock().fall_back_to_stops(now);
            if coverage.shows_deep_stack(sample.stack.len()) {
                output.note_obstacle(SamplingObstacle::DeepStacks);
            }
        }
        // The kernel copies no Python frames, and by now the thread may be at any other line.
        if thread.python.may_have_frames_in(&unwound) {
            thread.perf_coverage.lock().fall_back_to_stops(now);
        }
        if !thread.perf_coverage.lock().is_served_by_stops(now) {
            output.send(Record::Catch(RunningStackAttempt {
                at: output.time_of(now) - sample.age.into(),
                thread: thread.id,
                stack: thread.address_space.interner.stack(&unwound),
                held: Micros(0),
                fault: fault_in_sample(thread, sample),
                was_queued: false,
            }));
        }
        true
    }
}

fn open_event(
    thread: &SampledThread,
    period: Duration,
    copy_size: StackCopySize,
    scope: PerfPrivilegeScope,
    output: &SamplerSharedState,
) -> Option<PerfEvent> {
    let event = PerfEvent::open(thread.tid, period.min(FIRST_PERIOD), copy_size, scope);
    if let Err(error) = event {
        let mut perf_coverage = thread.perf_coverage.lock();
        perf_coverage.close();
        if error != PerfOpenError::Open(Errno::ESRCH) {
            perf_coverage.fall_back_to_stops(Instant::now());
        }
        if matches!(error, PerfOpenError::Ring | PerfOpenError::Open(Errno::EMFILE)) {
            output.note_obstacle(SamplingObstacle::OutOfRings);
        }
    }
    event.ok()
}
