//! What the debugger itself was doing at each moment of a run, and what that says about a stop.
//!
//! A held thread looks the same for a `next`, a software watchpoint and `record`. It shows nothing at all of a stop on
//! the GPU. The debugger's command, its breakpoints and its own stack tell these apart.

use super::possible::DebuggerStopFeaturesInUse;
use super::reason::StopReason;
use crate::analysis::nearest::nearest;
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::STOP_REASON_REACH;
use crate::debugger::gdb_command_text::{CommandKind, kind_of, shows_values};
use crate::debugger::gdb_commands::is_dbgprofs_own;
use crate::debugger::{self, Debugger, DebuggerActivity, DebuggerSettingsAndBreakpoints, DebuggerStartMethod};
use crate::recording::{Micros, ObservedBreakpointKind, ObservedCommand, Run, SignalNumber, SourceLocation, ThreadId};
use std::collections::BTreeSet;

pub struct DebuggerStateHistory<'r> {
    run: &'r Run,
    debugger: Option<&'static dyn Debugger>,
    possible: DebuggerStopFeaturesInUse,
    /// When the debugger was seen stepping the GPU, in order of time.
    gpu_step_times: Vec<(Micros, ())>,
    /// The serial numbers of the commands in which it was seen running Python.
    commands_with_python: BTreeSet<u64>,
}

impl<'r> DebuggerStateHistory<'r> {
    pub fn of(run: &'r Run, roles: &ProcessRoles, stacks: &ClassifiedStacks) -> Self {
        let debugger = roles.debugger.and_then(debugger::by_kind);
        let is_debuggers = |thread: ThreadId| roles.role(run.threads[thread.index()].process) == RoleInRun::Debugger;
        let sampled =
            run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample.thread, sample.stack)));
        let captured = run.stack_captures.iter().map(|capture| (capture.at, capture.thread, capture.stack));
        let (mut gpu_step_times, mut python_times) = (Vec::new(), Vec::new());
        for (at, _, stack) in sampled.chain(captured).filter(|&(_, thread, _)| is_debuggers(thread)) {
            let activity = stack.map(|stack| stacks.get(stack).debugger_activity).unwrap_or_default();
            gpu_step_times.extend(activity.steps_gpu.then_some((at, ())));
            python_times.extend(activity.runs_python.then_some(at));
        }
        gpu_step_times.sort_unstable();
        let possible = DebuggerStopFeaturesInUse::of(&DebuggerSettingsAndBreakpoints::new(run, debugger));
        let history = Self { run, debugger, possible, gpu_step_times, commands_with_python: BTreeSet::new() };
        let with_python = python_times.into_iter().filter_map(|at| Some(history.command_at(at)?.serial));
        Self { commands_with_python: with_python.collect(), ..history }
    }

    /// The commands with which dbgprof drives the debugger are left out.
    pub fn command_at(&self, at: Micros) -> Option<&'r ObservedCommand> {
        let changes = &self.run.session.commands;
        let command = changes[..changes.partition_point(|change| change.at <= at)].last()?.command.as_ref()?;
        let is_own = match self.debugger.filter(|_| self.run.start.under.is_some()).map(Debugger::start_method) {
            Some(DebuggerStartMethod::GdbBatch(questions)) => is_dbgprofs_own(&command.text, questions),
            _ => false,
        };
        (!is_own).then_some(command)
    }

    /// Whether an entry of this kind was enabled. `None` if the debugger's list could not be read.
    fn has_enabled(&self, at: Micros, fits: impl Fn(ObservedBreakpointKind) -> bool) -> Option<bool> {
        let mut all = self.run.session.breakpoints.as_ref()?.values();
        Some(all.any(|entry| {
            fits(entry.kind) && entry.enabled_from <= at && entry.enabled_until.is_none_or(|until| at < until)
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
        match activity {
            DebuggerActivity { asks_debuginfod: true, .. } => StopReason::Debuginfod,
            DebuggerActivity { reads_remote_file: true, .. } => StopReason::RemoteFile,
            DebuggerActivity { runs_python: true, .. } => StopReason::Script,
            // Between two calls of a pretty-printer, gdb works on the elements that the printer has given it.
            _ if self.command_at(at).is_some_and(|command| {
                shows_values(&command.text) && self.commands_with_python.contains(&command.serial)
            }) =>
            {
                StopReason::Script
            }
            _ => StopReason::Command,
        }
    }

    /// Corrects the reason that the program's own threads suggest for a stop, or gives one where they show none.
    /// `line` is where the thread that caused the stop is held.
    pub fn reason_for_stop(
        &self,
        at: Micros,
        shown: Option<StopReason>,
        line: Option<&SourceLocation>,
        activity: DebuggerActivity,
    ) -> Option<StopReason> {
        use ObservedBreakpointKind as Kind;
        use StopReason::*;
        let has = |kind| self.has_enabled(at, |observed| observed == kind);
        let command = self.command_at(at);
        // A `dprintf` prints through a nested command, and is a breakpoint to its user.
        let runs_nested = |nested: &String| !kind_of(nested).runs_program() && !nested.starts_with("printf");
        let runs_hook = command.is_some_and(|command| command.nested.as_ref().is_some_and(runs_nested));
        let is_step_command = command
            .is_some_and(|command| kind_of(command.nested.as_ref().unwrap_or(&command.text)) == CommandKind::Step);
        let is_on_gpu = activity.steps_gpu
            || (!matches!(shown, Some(Breakpoint | ApiError | Signal(_)))
                && nearest(&self.gpu_step_times, at, STOP_REASON_REACH).is_some());
        let is_own_step = match shown {
            None | Some(Step | DeviceBreakpoint) => has(Kind::SoftwareWatchpoint) != Some(true),
            // The steps through a line pass for hits of a breakpoint that is on that line.
            Some(Breakpoint) => {
                let stepped = command.and_then(|command| command.place.as_ref()?.source.as_ref());
                has(Kind::Breakpoint) == Some(false)
                    || line.zip(stepped).is_some_and(|(a, b)| a.to_string() == b.to_string())
            }
            _ => false,
        };
        Some(match shown {
            _ if activity.asks_debuginfod => Debuginfod,
            _ if activity.reads_remote_file => RemoteFile,
            _ if activity.records => ProcessRecord,
            Some(LibraryLoad | SymbolLoad | ModuleLoad | JitRegistration)
                if activity.resets_breakpoints && has(Kind::Breakpoint) == Some(true) =>
            {
                BreakpointReset
            }
            // The scripts that come with libraries run when those are loaded.
            Some(reason @ (LibraryLoad | SymbolLoad)) if !is_on_gpu => reason,
            _ if activity.runs_python || runs_hook => Script,
            _ if is_step_command && (is_on_gpu || is_own_step) => Stepping,
            _ if is_on_gpu && has(Kind::Autostep) == Some(true) => Autostep,
            _ if is_on_gpu && self.possible.allow(DeviceBreakpoint) => DeviceBreakpoint,
            Some(Step) if has(Kind::Autostep) == Some(true) => Autostep,
            Some(Step)
                if has(Kind::HardwareBreakpoint) == Some(true)
                    && self.has_enabled(at, |kind| {
                        matches!(kind, Kind::HardwareWatchpoint | Kind::SoftwareWatchpoint)
                    }) == Some(false) =>
            {
                Breakpoint
            }
            Some(reason) => reason,
            None => Signal(self.stop_signal(at)?),
        })
    }
}
