//! A thread's state and, if it is not running, its stack. Nothing is stopped.

use super::log::Log;
use super::procfs::{Halt, Letter, Schedule, Stat};
use super::snapshot::Snapshot;
use super::subject::Subject;
use super::waits::{awaits_standard_input, wait_of};
use crate::recording::{Obstacle, Sample, StackEnd, StackId, State, Wait};
use crate::sys::registers::{BREAKPOINT, Registers, WORD};
use crate::sys::{Tid, memory};
use nix::errno::Errno;
use std::sync::Arc;

/// A thread that is woken shows in `schedstat` only once it has had a CPU. One that ran this few ticks ago is likely
/// to be woken again, so its state is read too.
const LIVELY_TICKS: u32 = 20;

/// What a peek needs to know of the thread's process.
pub struct Surroundings<'a> {
    pub is_debugger: bool,
    pub is_sibling: &'a dyn Fn(Tid) -> bool,
    pub log: &'a Log,
}

pub struct Peeker {
    pub subject: Arc<Subject>,
    pub state: Option<State>,
    stack: Option<StackId>,
    pub schedule: Option<Schedule>,
    still_ticks: u32,
}

/// The first half of a peek.
pub struct Glance {
    /// `None` if the thread has ended.
    pub stat: Option<Stat>,
    schedule: Option<Schedule>,
    is_own_stop: bool,
}

impl Peeker {
    pub fn new(subject: Arc<Subject>) -> Self {
        Self { subject, state: None, stack: None, schedule: None, still_ticks: 0 }
    }

    /// `None` if the thread has not run since its last sample, which then still holds.
    pub fn glance(&mut self) -> Option<Glance> {
        let files = &self.subject.files;
        let schedule = files.schedule();
        let is_settled =
            self.state.is_some_and(|state| state != State::Running) && (self.stack.is_some() || self.still_ticks > 0);
        let is_still = is_settled && schedule.is_some() && schedule == self.schedule;
        self.still_ticks = if schedule == self.schedule { self.still_ticks.saturating_add(1) } else { 0 };
        if is_still && self.still_ticks > LIVELY_TICKS {
            return None;
        }
        let (stat, is_own_stop) = self.subject.look(|| files.stat());
        let stat = stat.filter(|stat| stat.letter != Letter::Dead);
        let is_as_before = stat.as_ref().is_some_and(|stat| match stat.letter {
            Letter::Sleeping => matches!(self.state, Some(State::Asleep(_))),
            Letter::Traced => matches!(self.state, Some(State::Held(_))),
            _ => false,
        });
        (!(is_still && is_as_before)).then_some(Glance { stat, schedule, is_own_stop })
    }

    /// The state is the one first seen. The stack is kept only if the thread did not run while it was read.
    pub fn sample(&mut self, glance: &Glance, around: &Surroundings) -> Sample {
        let (state, stack) = match &glance.stat {
            None => (State::Gone, None),
            Some(stat) => match stat.letter {
                // A debugger that is on loan would otherwise be asleep.
                Letter::Traced if glance.is_own_stop && around.is_debugger => {
                    (self.state.unwrap_or(State::Running), self.stack)
                }
                Letter::Traced if glance.is_own_stop => (State::Running, None),
                Letter::Running | Letter::Dead => (State::Running, None),
                Letter::Sleeping | Letter::Traced | Letter::Stopped => self.halted(stat, glance.schedule, around),
            },
        };
        let (before, now) = (self.schedule.unwrap_or_default(), glance.schedule.or(self.schedule).unwrap_or_default());
        (self.state, self.stack, self.schedule) = (Some(state), stack, glance.schedule.or(self.schedule));
        let (ran, queued) =
            (now.ran.saturating_sub(before.ran).into(), now.queued.saturating_sub(before.queued).into());
        Sample { thread: self.subject.id, state, stack, ran, queued }
    }

    fn halted(&self, stat: &Stat, schedule: Option<Schedule>, around: &Surroundings) -> (State, Option<StackId>) {
        let subject = &*self.subject;
        let halt = subject.halt();
        if matches!(halt, Err(Errno::EPERM | Errno::EACCES)) && stat.layout.is_some() {
            around.log.obstacle(Obstacle::PtraceDenied);
        }
        let halt = halt.ok();
        let is_held = stat.letter == Letter::Traced;
        let stack = halt.filter(|_| stat.layout.is_some()).and_then(|halt| self.stack_at(&halt, is_held, schedule));
        let wait = halt.and_then(|halt| wait_of(&halt, around.is_sibling));
        let is_spare_stop = || {
            let at_syscall = halt.is_none_or(|halt| halt.syscall.is_some());
            at_syscall
                && self.still_ticks == 0
                && schedule.is_some_and(|now| subject.borrows.lock().is_spare_stop(now, || subject.files.status()))
        };
        let state = match stat.letter {
            Letter::Stopped => State::Suspended,
            Letter::Traced if is_spare_stop() => State::Observed,
            Letter::Traced => State::Held(wait),
            _ if around.is_debugger && halt.is_some_and(|halt| awaits_standard_input(subject.tid, &halt)) => {
                State::Asleep(Wait::User)
            }
            _ => State::Asleep(wait.unwrap_or(Wait::Other)),
        };
        (state, stack)
    }

    fn stack_at(&self, halt: &Halt, is_held: bool, schedule: Option<Schedule>) -> Option<StackId> {
        let subject = &*self.subject;
        let top = subject.stack_top();
        let walk_from = |pc| {
            let (trace, is_whole) = Snapshot::take(subject, Registers::at(pc, halt.sp)).walk(|| match schedule {
                Some(before) => subject.files.schedule().is_some_and(|after| after.turns == before.turns),
                None => subject.halt().as_ref() == Ok(halt),
            });
            is_whole.then_some(trace)
        };
        // Until the debugger has wound it back, a thread that hit a breakpoint is one byte into an instruction.
        let before = halt.pc.offset(-1);
        let is_past_breakpoint =
            is_held && halt.syscall.is_none() && memory::read_array(subject.tid, before) == Ok([BREAKPOINT]);
        let at_breakpoint = is_past_breakpoint.then(|| walk_from(before)).flatten();
        let trace = at_breakpoint.filter(|trace| trace.end == StackEnd::Complete).or_else(|| walk_from(halt.pc))?;
        // gdb steps over a breakpoint by running a copy of its instruction at the entry point. That is no place.
        let is_displaced = is_held && trace.places.len() == 1 && top.is_some_and(|top| halt.sp.offset(WORD) < top);
        if is_displaced {
            subject.set_stack_top(top);
            return None;
        }
        subject.space.catalog.stack(&trace)
    }
}
