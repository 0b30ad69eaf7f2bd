//! The stops of one run, and the reason for each.

use super::debugger_state::DebuggerStateHistory;
use super::reason::{Stop, StopReason, StopSource};
use super::standstills::{Standstill, standstills};
use super::traps::{Instruction, SeenTraps, instructions};
use crate::analysis::nearest::{nearest, reach_at};
use crate::analysis::roles::ProcessRoles;
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{PENDING_SIGNAL_REACH, STOP_REASON_REACH};
use crate::cuda::CudaPath;
use crate::debugger::gdb_command_text::kind_of;
use crate::debugger::{DebuggerActivity, DebuggerFacts};
use crate::recording::{Micros, Run, StackId};
use std::collections::BTreeMap;

pub struct StopList<'a, 'r> {
    run: &'r Run,
    stacks: &'a ClassifiedStacks<'r>,
    pub debugger_state: DebuggerStateHistory<'r>,
    traps: SeenTraps,
    /// The stops of `traps` at each instruction, in order of time.
    by_instruction: BTreeMap<Instruction, Vec<(Micros, Stop)>>,
    /// The stops of `traps` at the breakpoints of the user and of the debugger.
    at_breakpoints: Vec<(Micros, Stop)>,
    standstills: Vec<Standstill>,
    /// Why the backend would call the debugger during a launch.
    reason_in_launch: Option<StopReason>,
}

impl<'a, 'r> StopList<'a, 'r> {
    pub fn of(run: &'r Run, roles: &ProcessRoles, stacks: &'a ClassifiedStacks<'r>, facts: &DebuggerFacts) -> Self {
        let traps = SeenTraps::of(run, roles, stacks, facts);
        let mut by_instruction: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(at, stop) in &traps.stops {
            if let Some(instruction) = instructions(stacks, stop.stack).next() {
                by_instruction.entry(instruction).or_default().push((at, stop));
            }
        }
        let may_trap = [StopReason::Breakpoint, StopReason::Step].iter().any(|reason| reason.is_possible(facts));
        let reason_in_launch = match StopReason::LaunchEvent.is_possible(facts) {
            true => Some(StopReason::LaunchEvent),
            // If nothing else can stop the program there, the kernel's module is being loaded lazily.
            false => (!may_trap).then_some(StopReason::ModuleLoad),
        };
        let debugger_state = DebuggerStateHistory::of(run, roles, stacks, facts);
        let mut standstills = standstills(run, roles, stacks);
        // In non-stop mode, some threads go on while the debugger works on a command for those that it holds.
        standstills.retain(|standstill| {
            let middle = Micros(standstill.span.start().0.midpoint(standstill.span.end().0));
            debugger_state.command_at(middle).is_none_or(|command| kind_of(&command.text).runs_program())
        });
        Self {
            run,
            stacks,
            debugger_state,
            at_breakpoints: traps.stops.iter().copied().filter(|(_, stop)| stop.reason.is_at_breakpoint()).collect(),
            traps,
            by_instruction,
            standstills,
            reason_in_launch,
        }
    }

    pub fn has_calls_by_debugger(&self) -> bool {
        self.traps.has_calls_by_debugger
    }

    fn standstill_at(&self, at: Micros) -> Option<&Standstill> {
        self.standstills.iter().find(|standstill| standstill.span.contains(&at))
    }

    /// Whether some threads are held only beside a long wait that the program has without the debugger too.
    pub fn is_beside_own_wait(&self, at: Micros) -> bool {
        self.standstill_at(at).is_some_and(|standstill| standstill.deadlock.is_none())
    }

    /// Why a thread is held at the moment `at`, in a stop in which it was first seen at `since`, on `stack`. `activity` is
    /// what the debugger's own stacks show at that moment.
    pub fn explain(
        &self,
        at: Micros,
        since: Micros,
        stack: Option<StackId>,
        activity: DebuggerActivity,
    ) -> Option<Stop> {
        let in_program = self.seen_in_program(at, since, stack).or_else(|| self.inferred(since, stack));
        self.read_from_debugger(at, since, in_program, stack, activity).or(in_program)
    }

    /// The stop that was first seen at `since`, if a breakpoint on the host has caused it.
    pub fn breakpoint_of(&self, since: Micros, stack: Option<StackId>) -> Option<Stop> {
        let stop = self.seen_in_program(since, since, stack).or_else(|| self.inferred(since, stack));
        stop.filter(|stop| stop.reason == StopReason::Breakpoint)
    }

    /// The stop from which a running thread has most likely just come.
    pub fn preceding(&self, at: Micros, stack: Option<StackId>, activity: DebuggerActivity) -> Option<Stop> {
        let in_program = self.inferred(at, stack.filter(|_| self.reason_of_instruction(stack).is_some()));
        self.read_from_debugger(at, at, in_program, None, activity).or(in_program)
    }

    /// The reason for which the stack's instruction traps whenever it is executed, if it is such an instruction.
    pub fn reason_of_instruction(&self, stack: Option<StackId>) -> Option<StopReason> {
        let instruction = instructions(self.stacks, stack).next()?;
        let seen = self.by_instruction.get(&instruction).and_then(|stops| stops.first()).map(|(_, stop)| stop);
        let reason = seen.or_else(|| self.traps.after_breakpoints.get(&instruction))?.reason;
        (reason.is_at_breakpoint() || reason == StopReason::Step).then_some(reason)
    }

    fn read_from_debugger(
        &self,
        at: Micros,
        since: Micros,
        in_program: Option<Stop>,
        stack: Option<StackId>,
        activity: DebuggerActivity,
    ) -> Option<Stop> {
        let stack = in_program.map_or(stack, |stop| stop.stack);
        let class = stack.map(|stack| self.stacks.get(stack));
        let reason = self.debugger_state.reason_for_stop(at, since, in_program, class, activity)?;
        Some(Stop { reason, source: StopSource::Debugger, stack })
    }

    /// What the threads show that were held at the same tick. In all-stop mode, most are held only because another has stopped.
    fn seen_in_program(&self, at: Micros, since: Micros, stack: Option<StackId>) -> Option<Stop> {
        let here = |reason| Stop { reason, source: StopSource::Trap, stack };
        if let Some(held) = self.standstill_at(at).and_then(|standstill| standstill.deadlock) {
            return Some(here(StopReason::Deadlock(held)));
        }
        let all = &self.traps.stops;
        let at_tick = &all[all.partition_point(|(at, _)| *at < since)..all.partition_point(|(at, _)| *at <= since)];
        if let Some(&(_, stop)) = at_tick.iter().find(|(_, stop)| stop.stack == stack) {
            return Some(stop);
        }
        let reach = reach_at(self.run, since, STOP_REASON_REACH);
        if stack.is_none()
            && nearest(&self.traps.steps_out_of_line, since, reach).is_some()
            && let Some(breakpoint) = nearest(&self.at_breakpoints, since, reach)
        {
            return Some(Stop { source: StopSource::Inferred, ..breakpoint });
        }
        if let Some(&(_, others)) = at_tick.first() {
            return Some(self.reason_of_instruction(stack).map_or(others, here));
        }
        let in_backend = stack.map(|stack| self.stacks.get(stack)).filter(|class| class.in_backend)?;
        match in_backend.path {
            _ if in_backend.loads_module => Some(here(StopReason::ModuleLoad)),
            CudaPath::Launch if self.pending_signal(since).is_none() => self.reason_in_launch.map(here),
            _ => None,
        }
    }

    /// The kernel hides the reason for a stop once the debugger has collected it, so most samples show none. Such a stop takes
    /// the reason of the nearest stop at the same instruction, or else of the nearest stop or pending signal.
    pub fn inferred(&self, at: Micros, stack: Option<StackId>) -> Option<Stop> {
        // cuda-gdb stops a thread that waits in its backend wherever that wait is, so the instruction says nothing there.
        let telling_stack = stack.filter(|&stack| !self.stacks.get(stack).in_backend);
        let instruction = instructions(self.stacks, telling_stack).next();
        let at_instruction = instruction.and_then(|instruction| self.by_instruction.get(&instruction));
        let alike =
            at_instruction.and_then(|stops| nearest(stops, at, self.run.wall())).map(|stop| Stop { stack, ..stop });
        // The stops of a stepping command take no reason from before that command, such as the start's library loads.
        let earliest = self.debugger_state.start_of_stepping_command(at).unwrap_or_default();
        let candidates = &self.traps.stops[self.traps.stops.partition_point(|&(seen, _)| seen < earliest)..];
        let signal = || Some(Stop { reason: self.pending_signal(at)?, source: StopSource::Inferred, stack });
        let stop =
            alike.or_else(|| nearest(candidates, at, reach_at(self.run, at, STOP_REASON_REACH))).or_else(signal)?;
        Some(Stop { source: StopSource::Inferred, ..stop })
    }

    fn pending_signal(&self, at: Micros) -> Option<StopReason> {
        nearest(&self.traps.pending_signals, at, reach_at(self.run, at, PENDING_SIGNAL_REACH)).map(StopReason::Signal)
    }
}
