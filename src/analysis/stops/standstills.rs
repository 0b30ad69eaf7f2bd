//! Finds the stretches in which an idle debugger keeps some threads stopped, while those that it lets run only wait.
//!
//! That is a deadlock, unless a waiting thread goes on by itself in the end, as after a `next` over `sleep`.

use super::reason::HeldByDeadlock;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{LONGEST_WAKE_IN_A_DEADLOCK, SHORTEST_DEADLOCK, TICKS_PER_WAKE_OF_AN_IDLE_DEBUGGER};
use crate::recording::{
    Micros, ObservedStopKind, ProcessId, ProgramExit, Run, Sample, ThreadId, ThreadState, WaitKind,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

pub(super) struct Standstill {
    pub span: RangeInclusive<Micros>,
    /// `None` if the threads do not wait for the held ones.
    pub deadlock: Option<HeldByDeadlock>,
    waiting: Vec<ThreadId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ThreadCondition {
    /// A thread of the program or of the debugger runs, or the program is suspended.
    Active,
    DebuggerAwaitsUser,
    HeldInFork,
    Held,
    /// A traced thread waits for something that another thread may have to do.
    Waits,
    /// It waits only for a time to pass.
    Sleeps,
}

/// The threads that are in each condition, by process.
#[derive(Default)]
struct ThreadsByCondition {
    conditions: BTreeMap<ThreadId, ThreadCondition>,
    members: BTreeSet<(ThreadCondition, ProcessId, ThreadId)>,
}

/// In order of time.
pub(super) fn standstills(run: &Run, roles: &ProcessRoles, stacks: &ClassifiedStacks) -> Vec<Standstill> {
    if !roles.is_debugged {
        return Vec::new();
    }
    let mut threads = ThreadsByCondition::default();
    let mut found: Vec<Standstill> = Vec::new();
    let ends = run.ticks.iter().skip(1).map(|next| next.at).chain([run.wall()]);
    for (tick, end) in run.ticks.iter().zip(ends) {
        for sample in &tick.samples {
            let process = run.threads[sample.thread.index()].process;
            let is_traced = run.processes[process.index()].traced;
            threads.update(sample.thread, process, condition_of(sample, roles.role(process), is_traced, stacks));
        }
        let Some(held) = threads.held_beside_waiting() else { continue };
        let deadlock = threads.waiting().next().map(|_| held);
        match found.last_mut() {
            Some(last) if last.deadlock == deadlock && tick.at - *last.span.end() <= LONGEST_WAKE_IN_A_DEADLOCK => {
                last.span = *last.span.start()..=end;
            }
            _ => found.push(Standstill { span: tick.at..=end, deadlock, waiting: threads.waiting().collect() }),
        }
    }
    found.retain(|Standstill { span, .. }| {
        *span.end() - *span.start() >= SHORTEST_DEADLOCK && is_still(run, roles, span)
    });
    for standstill in found.iter_mut().filter(|standstill| ends_by_itself(run, standstill)) {
        standstill.deadlock = None;
    }
    found
}

/// A thread that the user interrupts is next seen held in its wait, and a program that is killed does not succeed.
fn ends_by_itself(run: &Run, Standstill { span, waiting, .. }: &Standstill) -> bool {
    if run.wall() - *span.end() < SHORTEST_DEADLOCK && run.own_exit() != Some(ProgramExit::Code(0)) {
        return false;
    }
    let later = &run.ticks[run.ticks.partition_point(|tick| tick.at < *span.end())..];
    let mut samples = later.iter().flat_map(|tick| &tick.samples).filter(|sample| waiting.contains(&sample.thread));
    let next = samples.find(|sample| !matches!(sample.state, ThreadState::Asleep(_)));
    next.is_some_and(|sample| !matches!(sample.state, ThreadState::Held(Some(_))))
}

/// Whether the debugger itself hardly ran. One that handles stop after stop is often seen asleep beside a held thread too.
fn is_still(run: &Run, roles: &ProcessRoles, span: &RangeInclusive<Micros>) -> bool {
    let first = run.ticks.partition_point(|tick| tick.at <= *span.start());
    let ticks = &run.ticks[first..run.ticks.partition_point(|tick| tick.at < *span.end()).max(first)];
    let is_debuggers = |sample: &Sample| roles.role(run.threads[sample.thread.index()].process) == RoleInRun::Debugger;
    let with_debugger = ticks.iter().filter(|tick| tick.samples.iter().any(is_debuggers)).count();
    with_debugger * TICKS_PER_WAKE_OF_AN_IDLE_DEBUGGER <= ticks.len()
}

fn condition_of(
    sample: &Sample,
    role: RoleInRun,
    is_traced: bool,
    stacks: &ClassifiedStacks,
) -> Option<ThreadCondition> {
    let is_sleep = |stack| {
        stacks.calls(stack).last().and_then(|call| call.symbol()).is_some_and(|name| name.contains("nanosleep"))
    };
    Some(match (role, sample.state) {
        (RoleInRun::Program | RoleInRun::Debugger, ThreadState::Running | ThreadState::Suspended) => {
            ThreadCondition::Active
        }
        (RoleInRun::Debugger, ThreadState::Asleep(WaitKind::User)) => ThreadCondition::DebuggerAwaitsUser,
        (RoleInRun::Program, ThreadState::Held(_)) if sample.trap == Some(ObservedStopKind::NewProcess) => {
            ThreadCondition::HeldInFork
        }
        (RoleInRun::Program, ThreadState::Held(_)) => ThreadCondition::Held,
        (RoleInRun::Program, ThreadState::Asleep(_)) if is_traced => match sample.stack.is_some_and(is_sleep) {
            true => ThreadCondition::Sleeps,
            false => ThreadCondition::Waits,
        },
        _ => return None,
    })
}

impl ThreadsByCondition {
    fn update(&mut self, thread: ThreadId, process: ProcessId, condition: Option<ThreadCondition>) {
        if let Some(before) = self.conditions.remove(&thread) {
            self.members.remove(&(before, process, thread));
        }
        if let Some(condition) = condition {
            self.conditions.insert(thread, condition);
            self.members.insert((condition, process, thread));
        }
    }

    /// The oldest process from `from` on that has a thread in this condition.
    fn first_process(&self, condition: ThreadCondition, from: ProcessId) -> Option<ProcessId> {
        let &(found, process, _) = self.members.range((condition, from, ThreadId(0))..).next()?;
        (found == condition).then_some(process)
    }

    fn waiting(&self) -> impl Iterator<Item = ThreadId> {
        let from_first = self.members.range((ThreadCondition::Waits, ProcessId(0), ThreadId(0))..);
        from_first.take_while(|(condition, ..)| *condition == ThreadCondition::Waits).map(|&(_, _, thread)| thread)
    }

    fn held_beside_waiting(&self) -> Option<HeldByDeadlock> {
        use ThreadCondition::*;
        let any = |condition| self.first_process(condition, ProcessId(0));
        if any(Active).is_some() || any(Waits).or(any(Sleeps)).is_none() {
            return None;
        }
        // A user at the prompt holds threads on purpose. An IDE's debugger always listens, but nobody wants a fork held.
        let held = any(HeldInFork).or(any(Held).filter(|_| any(DebuggerAwaitsUser).is_none()))?;
        let has_free_threads =
            [Waits, Sleeps].into_iter().any(|condition| self.first_process(condition, held) == Some(held));
        Some(if has_free_threads { HeldByDeadlock::Threads } else { HeldByDeadlock::Processes })
    }
}
