//! What is worked out once for a run, whichever part of it is then booked.

use super::cast::{Cast, Part};
use super::moment::Actor;
use super::reading::{Reading, Readings};
use super::sightings::Sightings;
use super::stops::Stops;
use crate::recording::{Growth, Micros, Run, Sample, StackId, ThreadId};

/// The share of the program's CPU time that makes a thread a leading one.
const LEADING_SHARE: f64 = 0.05;

pub struct Evidence<'a, 'r> {
    pub(super) run: &'r Run,
    pub(super) readings: &'a Readings<'r>,
    pub(super) cast: Cast,
    pub(super) sightings: Vec<Sightings>,
    pub(super) stops: Stops<'a, 'r>,
    /// Of all the program's threads.
    pub(super) growth: Growth,
}

impl<'a, 'r> Evidence<'a, 'r> {
    pub fn of(run: &'r Run, readings: &'a Readings<'r>) -> Self {
        let (cast, sightings, mut growth) = (Cast::of(run), Sightings::of(run), Growth::default());
        let of_program =
            run.threads.iter().zip(&sightings).filter(|(thread, _)| cast.part(thread.process) == Part::Program);
        of_program.for_each(|(_, seen)| growth += seen.growth);
        Self { run, readings, stops: Stops::of(run, &cast, readings), cast, sightings, growth }
    }

    /// Its CPU time.
    pub fn ran(&self, thread: ThreadId) -> Micros {
        self.sightings[thread.index()].growth.ran
    }

    pub fn is_programs(&self, thread: ThreadId) -> bool {
        self.part(thread) == Part::Program
    }

    /// It is the program's, and the driver did not start it.
    pub(super) fn is_programs_own(&self, thread: ThreadId) -> bool {
        let stack = self.sightings[thread.index()].some_stack();
        self.is_programs(thread) && stack.is_some_and(|stack| !self.readings.get(stack).is_drivers_own)
    }

    pub(super) fn part(&self, thread: ThreadId) -> Part {
        self.cast.part(self.run.threads[thread.index()].process)
    }

    /// The sample's own, or else the nearest of its thread and state.
    pub(super) fn stack_of(&self, sample: &Sample, at: Micros) -> Option<(StackId, &'a Reading<'r>)> {
        let nearest = || Some(self.sightings[sample.thread.index()].nearest(sample.state, at)?.0);
        sample.stack.or_else(nearest).map(|stack| (stack, self.readings.get(stack)))
    }

    /// For a sample that was taken at `since` and still holds at `at`.
    pub(super) fn actor(&self, since: Micros, sample: Sample, at: Micros) -> Actor<'a> {
        let (thread, ran) = (&self.run.threads[sample.thread.index()], self.ran(sample.thread));
        let stack = self.stack_of(&sample, at);
        let is_main = self.run.processes[thread.process.index()].pid.main_thread() == thread.tid;
        Actor {
            since,
            sample,
            stack,
            is_drivers: !is_main && stack.map_or(thread.name.starts_with("cuda"), |(_, at)| at.is_drivers_own),
            is_leading: is_main || ran.seconds() >= LEADING_SHARE * self.growth.ran.seconds(),
            ran,
        }
    }
}
