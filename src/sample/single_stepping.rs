//! Tells whether a debugger may be single-stepping a process.
//!
//! A borrow's signal cancels a single step, and the thread then runs on past its line, its watchpoint or its record. The
//! borrow's own check can be misled by a stall that is counted as CPU time, so no borrow begins at such a time.

use crate::recording::{Micros, Sample, ThreadState};
use std::time::{Duration, Instant};

/// A process that has shown no step for this long runs freely, as in a call that `next` steps over.
const LONGEST_SINGLE_STEP: Duration = Duration::from_millis(40);
/// A thread that is stepped runs for less than this each time that it gets a CPU.
const LONGEST_SLICE_OF_A_STEP: Micros = Micros(60);
/// Breakpoints and catchpoints make short slices too, but the program's own work comes between them.
const FEWEST_SLICES_OF_STEPPING: u64 = 150;

#[derive(Default)]
pub struct SingleSteppingSigns {
    held_at: Option<Instant>,
    short_slices_in_a_row: u64,
    many_short_slices_at: Option<Instant>,
}

impl SingleSteppingSigns {
    pub fn note_held(&mut self, now: Instant) {
        self.held_at = Some(now);
    }

    pub fn note_sample(&mut self, sample: &Sample, now: Instant) {
        if !matches!(sample.state, ThreadState::Running | ThreadState::Held(None)) {
            return;
        }
        let (slices, ran) = (sample.growth.timeslices, sample.growth.ran);
        if ran.0 > LONGEST_SLICE_OF_A_STEP.0 * (slices + 1) {
            self.short_slices_in_a_row = 0;
        } else if slices > 0 {
            self.short_slices_in_a_row += slices;
            if self.short_slices_in_a_row >= FEWEST_SLICES_OF_STEPPING {
                self.many_short_slices_at = Some(now);
            }
        }
    }

    /// `has_stepping_command` says that the debugger's command or one of its breakpoints is known to step.
    pub fn are_present(&self, now: Instant, has_stepping_command: bool) -> bool {
        is_recent(self.held_at, now) && (has_stepping_command || is_recent(self.many_short_slices_at, now))
    }
}

fn is_recent(at: Option<Instant>, now: Instant) -> bool {
    at.is_some_and(|at| now.saturating_duration_since(at) < LONGEST_SINGLE_STEP)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::{ThreadCounterDeltas, ThreadId};

    fn sample(ran: u64, timeslices: u64) -> Sample {
        Sample {
            thread: ThreadId::from_index(0),
            state: ThreadState::Running,
            stack: None,
            growth: ThreadCounterDeltas { ran: Micros(ran), timeslices, ..ThreadCounterDeltas::default() },
            trap: None,
        }
    }

    #[test]
    fn one_stalled_step_does_not_hide_the_steps_before_it() {
        let (start, mut signs) = (Instant::now(), SingleSteppingSigns::default());
        (0..4).for_each(|_| signs.note_sample(&sample(1000, 50), start));
        assert!(!signs.are_present(start, true), "a thread that often sleeps is not stepped");
        signs.note_held(start);
        signs.note_sample(&sample(5000, 1), start + Duration::from_millis(5));
        assert!(signs.are_present(start + Duration::from_millis(5), false));
        assert!(!signs.are_present(start + LONGEST_SINGLE_STEP, true));
    }

    #[test]
    fn breakpoint_hits_between_work_are_no_stepping() {
        let (now, mut signs) = (Instant::now(), SingleSteppingSigns::default());
        signs.note_held(now);
        for _ in 0..100 {
            signs.note_sample(&sample(100, 8), now);
            signs.note_sample(&sample(500, 0), now);
        }
        assert!(!signs.are_present(now, false));
    }
}
