//! The facts about a run that are worked out once, and serve every ledger that is made of it.

use super::python_fill::PythonFrameFiller;
use super::stack_history::ThreadStackHistory;
use super::thread_at_tick::ThreadAtTick;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::analysis::stops::StopList;
use crate::analysis::thresholds::LEADING_THREAD_SHARE;
use crate::cuda::driver::THREAD_NAME_PREFIX;
use crate::debugger::DebuggerFacts;
use crate::recording::{Micros, ObservedCommand, Run, RunId, Sample, StackId, ThreadCounterDeltas, ThreadId};
use std::ops::Range;

pub struct LedgerInputs<'a, 'r> {
    pub(super) id: RunId,
    pub(super) run: &'r Run,
    pub(super) stacks: &'a ClassifiedStacks<'r>,
    pub(super) roles: ProcessRoles,
    pub(super) histories: Vec<ThreadStackHistory>,
    python: PythonFrameFiller,
    pub(super) debugger_facts: DebuggerFacts,
    pub(super) stops: StopList<'a, 'r>,
    /// The sum over all of the program's threads.
    pub(super) growth: ThreadCounterDeltas,
    /// In seconds from the start of the run. The loop is found in ledgers, so the first ones are made without it.
    pub loop_span: Option<Range<f64>>,
}

impl<'a, 'r> LedgerInputs<'a, 'r> {
    pub fn of(id: RunId, stacks: &'a ClassifiedStacks<'r>) -> Self {
        let run = &stacks.recording.runs[id.index()];
        let roles = ProcessRoles::of(run);
        let histories = ThreadStackHistory::of(run);
        let mut growth = ThreadCounterDeltas::default();
        for (thread, history) in run.threads.iter().zip(&histories) {
            if roles.role(thread.process) == RoleInRun::Program {
                growth += history.growth;
            }
        }
        let debugger_facts = DebuggerFacts::of(run, roles.debugger);
        Self {
            id,
            run,
            stacks,
            stops: StopList::of(run, &roles, stacks, &debugger_facts),
            debugger_facts,
            roles,
            histories,
            python: PythonFrameFiller::of(run, stacks.recording),
            growth,
            loop_span: None,
        }
    }

    /// The thread's CPU time in the whole run.
    pub fn ran(&self, thread: ThreadId) -> Micros {
        self.histories[thread.index()].growth.ran
    }

    /// When the debugger worked on each of the user's commands, in seconds from the start of the run.
    pub fn command_spans(&self) -> Vec<(Range<f64>, &'r ObservedCommand)> {
        let changes = &self.run.session.commands;
        let ends = changes.iter().skip(1).map(|next| next.at).chain([self.run.wall()]);
        let spans = changes.iter().zip(ends).filter_map(|(change, end)| {
            Some((change.at.seconds()..end.seconds(), self.stops.debugger_state.command_at(change.at)?))
        });
        let mut spans: Vec<_> = spans.collect();
        // A command has a further record for each line that it steps to.
        spans.dedup_by(|(later, command), (span, earlier)| {
            let is_same = command.serial == earlier.serial;
            span.end = if is_same { later.end } else { span.end };
            is_same
        });
        spans
    }

    pub fn is_programs(&self, thread: ThreadId) -> bool {
        self.role(thread) == RoleInRun::Program
    }

    /// Whether the thread belongs to the program and was not started by the driver.
    pub(super) fn is_programs_own(&self, thread: ThreadId) -> bool {
        let stack = self.histories[thread.index()].some_stack();
        self.is_programs(thread) && stack.is_some_and(|stack| !self.stacks.get(stack).is_drivers_own)
    }

    pub(super) fn role(&self, thread: ThreadId) -> RoleInRun {
        self.roles.role(self.run.threads[thread.index()].process)
    }

    /// The sample's own stack, or else the nearest one in time of the same thread in the same state.
    pub(super) fn stack_of(&self, sample: &Sample, at: Micros) -> Option<(StackId, &'a StackClassification<'r>)> {
        let nearest = || Some(self.histories[sample.thread.index()].nearest(self.run, sample.state, at)?.0);
        let stack = self.python.fill(sample.stack.or_else(nearest)?, sample.thread, at);
        Some((stack, self.stacks.get(stack)))
    }

    /// Describes a thread whose latest sample was taken at `since` and still holds at `at`.
    pub(super) fn thread_at_tick(&self, since: Micros, sample: Sample, at: Micros) -> ThreadAtTick<'a> {
        let (thread, ran) = (&self.run.threads[sample.thread.index()], self.ran(sample.thread));
        let stack = self.stack_of(&sample, at);
        let is_main = self.run.processes[thread.process.index()].pid.main_thread() == thread.tid;
        // The backend's thread has the program's name, and runs too briefly to give a stack while it runs.
        let is_usually_drivers = || {
            let other = self.histories[sample.thread.index()].some_stack();
            thread.name.starts_with(THREAD_NAME_PREFIX)
                || other.is_some_and(|stack| self.stacks.get(stack).is_drivers_own)
        };
        ThreadAtTick {
            since,
            sample,
            stack,
            is_drivers: !is_main && stack.map_or_else(is_usually_drivers, |(_, at)| at.is_drivers_own),
            is_leading: is_main || ran.seconds() >= LEADING_THREAD_SHARE * self.growth.ran.seconds(),
            ran,
        }
    }
}
