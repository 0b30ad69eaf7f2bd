//! What the debugger itself was doing at each moment of a run, and what that says about a stop.
//!
//! A held thread looks the same for a `next`, a software watchpoint and `record`. It shows nothing at all of a stop on
//! the GPU. The debugger's command, its breakpoints and its own stack tell these apart.

use super::reason::{Stop, StopReason, StopSource};
use crate::analysis::nearest::nearest;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::{ClassifiedStacks, StackClassification};
use crate::analysis::thresholds::{DEBUGGER_STACK_REACH, STOP_REASON_REACH};
use crate::debugger::gdb_command_text::{CommandKind, kind_of, shows_values};
use crate::debugger::gdb_commands::is_dbgprofs_own;
use crate::debugger::{self, BreakpointKind, Debugger, DebuggerActivity, DebuggerFacts, DebuggerStartMethod};
use crate::recording::{
    BreakpointNumber, CommandChange, Micros, ObservedBreakpoint, ObservedBreakpointKind, ObservedCommand, Run,
    SignalNumber, ThreadId,
};
use std::collections::{BTreeMap, BTreeSet};

pub struct DebuggerStateHistory<'r> {
    run: &'r Run,
    debugger: Option<&'static dyn Debugger>,
    breakpoints: Option<&'r BTreeMap<BreakpointNumber, ObservedBreakpoint>>,
    may_stop_in_kernels: bool,
    lists_software_watchpoint: bool,
    gpu_steps: Sightings,
    steps_over_breakpoints: Sightings,
    module_loads: Sightings,
    /// The serial numbers of the commands in which it was seen running Python.
    commands_with_python: BTreeSet<u64>,
}

/// The times at which the debugger's stack showed one activity.
struct Sightings(Vec<(Micros, ())>);

impl Sightings {
    fn are_near(&self, at: Micros, reach: Micros) -> bool {
        nearest(&self.0, at, reach).is_some()
    }
}

impl<'r> DebuggerStateHistory<'r> {
    pub(super) fn of(run: &'r Run, roles: &ProcessRoles, stacks: &ClassifiedStacks, facts: &DebuggerFacts) -> Self {
        let is_debuggers = |thread: ThreadId| roles.role(run.threads[thread.index()].process) == RoleInRun::Debugger;
        let sampled =
            run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample.thread, sample.stack)));
        let captured = run.stack_captures.iter().map(|capture| (capture.at, capture.thread, capture.stack));
        let debuggers = sampled.chain(captured).filter(|&(_, thread, _)| is_debuggers(thread));
        let mut activities: Vec<_> =
            debuggers.filter_map(|(at, _, stack)| Some((at, stacks.get(stack?).debugger_activity))).collect();
        activities.sort_by_key(|&(at, _)| at);
        let sightings = |wanted: DebuggerActivity| {
            Sightings(
                activities.iter().filter(|(_, activity)| activity.contains(wanted)).map(|&(at, _)| (at, ())).collect(),
            )
        };
        let python = sightings(DebuggerActivity::RUNS_SCRIPT);
        let mut history = Self {
            run,
            debugger: roles.debugger.and_then(debugger::by_kind),
            breakpoints: facts.observed_breakpoints(run),
            may_stop_in_kernels: StopReason::DeviceBreakpoint.is_possible(facts),
            lists_software_watchpoint: facts.lists(BreakpointKind::SoftwareWatchpoint) == Some(true),
            gpu_steps: sightings(DebuggerActivity::STEPS_GPU),
            steps_over_breakpoints: sightings(DebuggerActivity::STEPS_OVER_BREAKPOINT),
            module_loads: sightings(DebuggerActivity::LOADS_MODULE),
            commands_with_python: BTreeSet::new(),
        };
        let with_python = python.0.into_iter().filter_map(|(at, ())| history.command_at(at));
        history.commands_with_python = with_python.map(|command| command.serial).collect();
        history
    }

    fn change_at(&self, at: Micros) -> Option<&'r CommandChange> {
        let changes = &self.run.session.commands;
        changes[..changes.partition_point(|change| change.at <= at)].last()
    }

    /// The commands with which dbgprof drives the debugger are left out.
    pub fn command_at(&self, at: Micros) -> Option<&'r ObservedCommand> {
        let command = self.change_at(at)?.command.as_ref()?;
        let is_own = match self.debugger.filter(|_| self.run.start.under.is_some()).map(Debugger::start_method) {
            Some(DebuggerStartMethod::GdbBatch(questions)) => is_dbgprofs_own(&command.text, questions),
            _ => false,
        };
        (!is_own).then_some(command)
    }

    /// `None` unless the debugger is in a stepping command.
    pub(super) fn start_of_stepping_command(&self, at: Micros) -> Option<Micros> {
        let change = self.change_at(at)?;
        (kind_of(&change.command.as_ref()?.text) == CommandKind::Step).then_some(change.at)
    }

    /// Whether an entry of this kind was enabled. `None` if the debugger's list could not be read.
    fn has_enabled(&self, at: Micros, kind: ObservedBreakpointKind) -> Option<bool> {
        let mut all = self.breakpoints?.values();
        Some(all.any(|entry| {
            entry.kind == kind && entry.enabled_from <= at && entry.enabled_until.is_none_or(|until| at < until)
        }))
    }

    /// The signal of the debugger's latest event. The signals that the debugger and dbgprof send themselves are left out.
    fn stop_signal(&self, at: Micros) -> Option<SignalNumber> {
        let changes = &self.run.session.stop_signals;
        let signal = changes[..changes.partition_point(|change| change.at <= at)].last()?.signal?;
        let is_sent_by_tools =
            [SignalNumber::WINCH, SignalNumber::STOP].contains(&signal) || self.debugger?.is_own_signal(signal);
        (!is_sent_by_tools).then_some(signal)
    }

    /// Why a command that does not run the program takes this moment.
    pub fn reason_in_command(&self, at: Micros, activity: DebuggerActivity) -> StopReason {
        // Between two calls of a pretty-printer, gdb works on the elements that the printer has given it.
        let uses_printers = |command: &ObservedCommand| {
            shows_values(&command.text) && self.commands_with_python.contains(&command.serial)
        };
        if activity.contains(DebuggerActivity::ASKS_DEBUGINFOD) {
            StopReason::Debuginfod
        } else if activity.contains(DebuggerActivity::READS_REMOTE_FILE) {
            StopReason::RemoteFile
        } else if activity.contains(DebuggerActivity::RUNS_SCRIPT) || self.command_at(at).is_some_and(uses_printers) {
            StopReason::Script
        } else {
            StopReason::Command
        }
    }

    /// `None` if the debugger's state says nothing beyond `in_program`, which is what the program's threads suggest. `class` is
    /// the stack of the thread that caused the stop, and `since` is when that stop was first seen.
    pub(super) fn reason_for_stop(
        &self,
        at: Micros,
        since: Micros,
        in_program: Option<Stop>,
        class: Option<&StackClassification>,
        activity: DebuggerActivity,
    ) -> Option<StopReason> {
        use ObservedBreakpointKind as Kind;
        use StopReason::*;
        let has = |kind| self.has_enabled(at, kind) == Some(true);
        let lacks = |kind| self.has_enabled(at, kind) == Some(false);
        let suggested = in_program.map(|stop| stop.reason);
        let is_seen = in_program.is_some_and(|stop| stop.source == StopSource::Trap && stop.reason != LaunchEvent);
        let loads_module = !is_seen
            && class.is_some_and(|class| class.in_backend)
            && self.module_loads.are_near(since, DEBUGGER_STACK_REACH);
        let is_load =
            loads_module || matches!(suggested, Some(LibraryLoad | SymbolLoad | ModuleLoad | JitRegistration));
        let is_on_gpu = activity.contains(DebuggerActivity::STEPS_GPU)
            || (!matches!(suggested, Some(Breakpoint | ApiError | Signal(_)))
                && self.gpu_steps.are_near(at, STOP_REASON_REACH));
        let steps_over_kernels_breakpoint = matches!(suggested, None | Some(LaunchEvent))
            && self.may_stop_in_kernels
            && self.steps_over_breakpoints.are_near(since, STOP_REASON_REACH);
        Some(match suggested {
            _ if activity.contains(DebuggerActivity::ASKS_DEBUGINFOD) => Debuginfod,
            _ if activity.contains(DebuggerActivity::READS_REMOTE_FILE) => RemoteFile,
            _ if activity.contains(DebuggerActivity::RECORDS) => ProcessRecord,
            _ if is_load && activity.contains(DebuggerActivity::RESETS_BREAKPOINTS) && has(Kind::Breakpoint) => {
                BreakpointReset
            }
            // The steps for a software watchpoint pass through the loader too, for each symbol that is bound lazily.
            Some(LibraryLoad)
                if self.has_enabled(at, Kind::SoftwareWatchpoint).unwrap_or(self.lists_software_watchpoint) =>
            {
                Step
            }
            // The scripts that come with libraries run when those are loaded.
            Some(LibraryLoad | SymbolLoad) if !is_on_gpu && !loads_module => return None,
            _ if activity.contains(DebuggerActivity::RUNS_SCRIPT) || self.runs_hook(at) => Script,
            _ if self.is_in_stepping_command(at) && (is_on_gpu || self.is_commands_step(at, suggested, class)) => {
                Stepping
            }
            _ if (is_on_gpu || suggested == Some(Step)) && has(Kind::Autostep) => Autostep,
            _ if is_on_gpu && self.may_stop_in_kernels => DeviceBreakpoint,
            _ if loads_module => ModuleLoad,
            _ if steps_over_kernels_breakpoint => DeviceBreakpoint,
            Some(Step)
                if (has(Kind::HardwareBreakpoint) || has(Kind::Breakpoint))
                    && lacks(Kind::HardwareWatchpoint)
                    && lacks(Kind::SoftwareWatchpoint) =>
            {
                Breakpoint
            }
            Some(_) => return None,
            None => Signal(self.stop_signal(at)?),
        })
    }

    fn runs_hook(&self, at: Micros) -> bool {
        let nested = self.command_at(at).and_then(|command| command.nested.as_ref());
        // A `dprintf` prints through a nested command, and is a breakpoint to its user.
        nested.is_some_and(|nested| !kind_of(nested).runs_program() && !nested.starts_with("printf"))
    }

    fn is_in_stepping_command(&self, at: Micros) -> bool {
        self.command_at(at)
            .is_some_and(|command| kind_of(command.nested.as_ref().unwrap_or(&command.text)) == CommandKind::Step)
    }

    /// Whether a stop during a stepping command is one of that command's own steps.
    fn is_commands_step(&self, at: Micros, suggested: Option<StopReason>, class: Option<&StackClassification>) -> bool {
        match suggested {
            None | Some(StopReason::Step) => {
                self.has_enabled(at, ObservedBreakpointKind::SoftwareWatchpoint) != Some(true)
            }
            // The steps through a line pass for hits of a breakpoint that is on that line.
            Some(StopReason::Breakpoint) => {
                let held_in = class.and_then(|class| class.site.as_ref()?.source.as_deref());
                let stepped = self.command_at(at).and_then(|command| command.place.as_ref()?.source.as_ref());
                self.has_enabled(at, ObservedBreakpointKind::Breakpoint) == Some(false)
                    || held_in.zip(stepped).is_some_and(|(a, b)| a.to_string() == b.to_string())
            }
            _ => false,
        }
    }
}
