//! A thread's state and, if it is not running, its stack. Nothing is stopped.

use super::log::Log;
use super::procfs::{Halt, Letter, Schedule, Stat};
use super::snapshot::Snapshot;
use super::subject::Subject;
use super::traps::{has_breakpoint, trap_of};
use super::waits::{awaits_standard_input, wait_of};
use crate::recording::{CounterDeltas, Sample, SamplingObstacle, StackEnd, StackId, ThreadState, TrapKind, WaitKind};
use crate::sys::Tid;
use crate::sys::registers::Registers;
use nix::errno::Errno;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

/// A thread that is woken shows in `schedstat` only once it has had a CPU. One that ran this few ticks ago is likely
/// to be woken again, so its state is read too.
const LIVELY_TICKS: u32 = 20;
const PROVEN_LIMIT: usize = 4096;

/// What a peek needs to know of the thread's process.
pub struct Surroundings<'a> {
    pub is_debugger: bool,
    pub is_sibling: &'a dyn Fn(Tid) -> bool,
    pub log: &'a Log,
}

pub struct Peeker {
    pub subject: Arc<Subject>,
    pub state: Option<ThreadState>,
    stack: Option<StackId>,
    pub schedule: Option<Schedule>,
    page_faults: Option<u64>,
    still_ticks: u32,
    /// Hashes of the stacks that were read while the thread stood still, each with its stack pointer.
    proven: FxHashSet<u64>,
}

struct Seen {
    state: ThreadState,
    stack: Option<StackId>,
    trap: Option<TrapKind>,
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
        Self {
            subject,
            state: None,
            stack: None,
            schedule: None,
            page_faults: None,
            still_ticks: 0,
            proven: FxHashSet::default(),
        }
    }

    /// It has not run for so long that it is unlikely to run before the next tick.
    pub fn is_dormant(&self) -> bool {
        self.still_ticks > LIVELY_TICKS
            && self.state.is_some_and(|state| state != ThreadState::Running)
            && self.schedule.is_some()
    }

    /// `None` if the thread has not run since its last sample, which then still holds.
    pub fn glance(&mut self) -> Option<Glance> {
        let files = &self.subject.files;
        let schedule = files.schedule();
        let is_settled = self.state.is_some_and(|state| state != ThreadState::Running)
            && (self.stack.is_some() || self.still_ticks > 0);
        let is_still = is_settled && schedule.is_some() && schedule == self.schedule;
        self.still_ticks = if schedule == self.schedule { self.still_ticks.saturating_add(1) } else { 0 };
        if is_still && self.still_ticks > LIVELY_TICKS {
            return None;
        }
        let (stat, is_own_stop) = self.subject.look(|| files.stat());
        let stat = stat.filter(|stat| stat.letter != Letter::Dead);
        let is_as_before = stat.as_ref().is_some_and(|stat| match stat.letter {
            Letter::Sleeping => matches!(self.state, Some(ThreadState::Asleep(_))),
            Letter::Traced => matches!(self.state, Some(ThreadState::Held(_))),
            _ => false,
        });
        (!(is_still && is_as_before)).then_some(Glance { stat, schedule, is_own_stop })
    }

    /// The state is the one first seen.
    pub fn sample(&mut self, glance: &Glance, around: &Surroundings) -> Sample {
        let bare = |state| Seen { state, stack: None, trap: None };
        let Seen { state, stack, trap } = match &glance.stat {
            None => bare(ThreadState::Gone),
            Some(stat) => match stat.letter {
                // A debugger that is on loan would otherwise be asleep.
                Letter::Traced if glance.is_own_stop && around.is_debugger => {
                    Seen { stack: self.stack, ..bare(self.state.unwrap_or(ThreadState::Running)) }
                }
                Letter::Traced if glance.is_own_stop => bare(ThreadState::Running),
                Letter::Running | Letter::Dead => bare(ThreadState::Running),
                Letter::Sleeping | Letter::Traced | Letter::Stopped => self.halted(stat, glance.schedule, around),
            },
        };
        (self.state, self.stack) = (Some(state), stack);
        Sample { thread: self.subject.id, state, stack, growth: self.growth(glance), trap }
    }

    /// Nothing at the first look, since what came before it was not watched.
    fn growth(&mut self, glance: &Glance) -> CounterDeltas {
        let page_faults = glance.stat.as_ref().map(|stat| stat.page_faults);
        let (before, now) = self.schedule.zip(glance.schedule).unwrap_or_default();
        let faults = self.page_faults.zip(page_faults).map_or(0, |(before, now)| now.saturating_sub(before));
        (self.schedule, self.page_faults) = (glance.schedule.or(self.schedule), page_faults);
        CounterDeltas {
            ran: now.ran.saturating_sub(before.ran).into(),
            queued: now.queued.saturating_sub(before.queued).into(),
            timeslices: now.turns.saturating_sub(before.turns),
            page_faults: faults,
        }
    }

    fn halted(&mut self, stat: &Stat, schedule: Option<Schedule>, around: &Surroundings) -> Seen {
        let subject = self.subject.clone();
        let halt = subject.halt();
        if matches!(halt, Err(Errno::EPERM | Errno::EACCES)) {
            around.log.obstacle(SamplingObstacle::PtraceDenied);
        }
        let halt = halt.ok();
        let is_held = stat.letter == Letter::Traced;
        let readable = halt.filter(|_| stat.layout.is_some());
        let (stack, is_at_breakpoint) = readable.map_or((None, false), |halt| self.stack_at(&halt, is_held, schedule));
        let wait = halt.and_then(|halt| wait_of(&halt, around.is_sibling));
        let is_spare_stop = || {
            let at_syscall = halt.is_none_or(|halt| halt.syscall.is_some());
            let is_next = |now| subject.borrows.lock().is_spare_stop(now, || subject.files.status());
            at_syscall && self.still_ticks == 0 && schedule.is_some_and(is_next)
        };
        let state = match stat.letter {
            Letter::Stopped => ThreadState::Suspended,
            Letter::Traced if is_spare_stop() => ThreadState::Observed,
            Letter::Traced => ThreadState::Held(wait),
            _ if around.is_debugger && halt.is_some_and(|halt| awaits_standard_input(subject.tid, &halt)) => {
                ThreadState::Asleep(WaitKind::User)
            }
            _ if halt.is_some_and(|halt| halt.syscall.is_none()) => ThreadState::Asleep(WaitKind::Fault),
            _ => ThreadState::Asleep(wait.unwrap_or(WaitKind::Other)),
        };
        let trap = match state {
            ThreadState::Held(_) if is_at_breakpoint => Some(TrapKind::Breakpoint),
            ThreadState::Held(_) => trap_of(&subject, stat, halt.as_ref()),
            _ => None,
        };
        Seen { state, stack, trap }
    }

    /// Also says whether the thread is held at a breakpoint, or steps over one. A stack that was read while the
    /// thread moved on counts only if it is known from before. Without those, long waits would speak for all the short
    /// ones.
    fn stack_at(&mut self, halt: &Halt, is_held: bool, schedule: Option<Schedule>) -> (Option<StackId>, bool) {
        let subject = &*self.subject;
        // Until the debugger has wound it back, a thread that hit a breakpoint is one byte into an instruction.
        let mut candidates = [halt.pc.offset(-1), halt.pc].into_iter().filter(|_| is_held && halt.syscall.is_none());
        let breakpoint = candidates.find(|&address| has_breakpoint(subject, address));
        let snapshot = Snapshot::take(subject, Registers::at(breakpoint.unwrap_or(halt.pc), halt.sp));
        let (trace, is_whole) = snapshot.walk(|| match schedule {
            Some(before) => subject.files.schedule().is_some_and(|after| after.turns == before.turns),
            None => subject.halt().as_ref() == Ok(halt),
        });
        if trace.places.is_empty() && trace.end == StackEnd::Complete {
            return (None, is_held);
        }
        let hash = FxBuildHasher.hash_one((halt.sp, &trace.places));
        if is_whole && trace.end == StackEnd::Complete {
            if self.proven.len() == PROVEN_LIMIT {
                self.proven.clear();
            }
            self.proven.insert(hash);
        }
        let is_sound = is_whole || self.proven.contains(&hash);
        (is_sound.then(|| subject.space.catalog.stack(&trace)).flatten(), breakpoint.is_some())
    }
}
