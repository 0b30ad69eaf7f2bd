//! What is worked out once for a run, whichever part of it is then booked.

use super::stack_history::StackHistory;
use super::thread_at_tick::ThreadAtTick;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::{ClassifiedStacks, StackClass};
use crate::analysis::stop_reasons::StopHistory;
use crate::recording::{CounterDeltas, Micros, Run, Sample, StackId, ThreadId};

/// The share of the program's CPU time that makes a thread a leading one.
const LEADING_SHARE: f64 = 0.05;

pub struct RunObservations<'a, 'r> {
    pub(super) run: &'r Run,
    pub(super) stacks: &'a ClassifiedStacks<'r>,
    pub(super) roles: ProcessRoles,
    pub(super) histories: Vec<StackHistory>,
    pub(super) stops: StopHistory<'a, 'r>,
    /// Of all the program's threads.
    pub(super) growth: CounterDeltas,
}

impl<'a, 'r> RunObservations<'a, 'r> {
    pub fn of(run: &'r Run, stacks: &'a ClassifiedStacks<'r>) -> Self {
        let (roles, histories, mut growth) = (ProcessRoles::of(run), StackHistory::of(run), CounterDeltas::default());
        let of_program =
            run.threads.iter().zip(&histories).filter(|(thread, _)| roles.part(thread.process) == RoleInRun::Program);
        of_program.for_each(|(_, seen)| growth += seen.growth);
        Self { run, stacks, stops: StopHistory::of(run, &roles, stacks), roles, histories, growth }
    }

    /// Its CPU time.
    pub fn ran(&self, thread: ThreadId) -> Micros {
        self.histories[thread.index()].growth.ran
    }

    pub fn is_programs(&self, thread: ThreadId) -> bool {
        self.part(thread) == RoleInRun::Program
    }

    /// It is the program's, and the driver did not start it.
    pub(super) fn is_programs_own(&self, thread: ThreadId) -> bool {
        let stack = self.histories[thread.index()].some_stack();
        self.is_programs(thread) && stack.is_some_and(|stack| !self.stacks.get(stack).is_drivers_own)
    }

    pub(super) fn part(&self, thread: ThreadId) -> RoleInRun {
        self.roles.part(self.run.threads[thread.index()].process)
    }

    /// The sample's own, or else the nearest of its thread and state.
    pub(super) fn stack_of(&self, sample: &Sample, at: Micros) -> Option<(StackId, &'a StackClass<'r>)> {
        let nearest = || Some(self.histories[sample.thread.index()].nearest(sample.state, at)?.0);
        sample.stack.or_else(nearest).map(|stack| (stack, self.stacks.get(stack)))
    }

    /// For a sample that was taken at `since` and still holds at `at`.
    pub(super) fn actor(&self, since: Micros, sample: Sample, at: Micros) -> ThreadAtTick<'a> {
        let (thread, ran) = (&self.run.threads[sample.thread.index()], self.ran(sample.thread));
        let stack = self.stack_of(&sample, at);
        let is_main = self.run.processes[thread.process.index()].pid.main_thread() == thread.tid;
        ThreadAtTick {
            since,
            sample,
            stack,
            is_drivers: !is_main && stack.map_or(thread.name.starts_with("cuda"), |(_, at)| at.is_drivers_own),
            is_leading: is_main || ran.seconds() >= LEADING_SHARE * self.growth.ran.seconds(),
            ran,
        }
    }
}
