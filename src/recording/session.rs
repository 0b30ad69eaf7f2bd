//! What the debugger did in a run: its commands, its breakpoints, and what it complained of.

use super::{Micros, SignalNumber, SourceLocation};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct DebuggerSessionLog {
    /// In order of time. It is empty if dbgprof could not read the debugger's commands.
    pub commands: Vec<CommandChange>,
    /// `None` if dbgprof could not read the debugger's list.
    pub breakpoints: Option<BTreeMap<BreakpointNumber, ObservedBreakpoint>>,
    /// In order of time.
    pub stop_signals: Vec<StopSignalChange>,
    pub refused_commands: Vec<RefusedCommand>,
    pub device_exception_place: Option<FunctionAndLine>,
    pub announced: AnnouncedEvents,
    /// When dbgprof first found that a command had run the program between two ticks.
    pub first_missed_command: Option<Micros>,
}

/// How often the debugger printed a message about an event. Only with `--under` does dbgprof read its output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AnnouncedEvents {
    pub new_threads: u64,
    pub signals: Vec<(SignalNumber, u64)>,
    /// The failures of calls of the CUDA runtime, without those that only return an earlier error.
    pub failed_runtime_calls: u64,
    /// All warnings about errors of CUDA. One failing call can cause several.
    pub cuda_errors: u64,
}

impl AnnouncedEvents {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn add_signal(&mut self, signal: SignalNumber) {
        match self.signals.iter_mut().find(|(known, _)| *known == signal) {
            Some((_, count)) => *count += 1,
            None => self.signals.push((signal, 1)),
        }
    }
}

/// From this time on, the debugger works on this command, or on none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandChange {
    pub at: Micros,
    pub command: Option<ObservedCommand>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObservedCommand {
    /// It grows by one for each command that dbgprof sees. A command can have several records.
    pub serial: u64,
    pub text: String,
    /// The innermost command that this one has started, as through a hook or a breakpoint's commands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nested: Option<String>,
    /// The line that a stepping command is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<FunctionAndLine>,
}

/// A place in the program as the debugger names it. The function can be a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FunctionAndLine {
    pub function: Option<String>,
    pub source: Option<SourceLocation>,
}

/// The number by which the debugger knows a breakpoint, a watchpoint or a catchpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BreakpointNumber(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ObservedBreakpointKind {
    /// A `dprintf` counts as one too.
    Breakpoint,
    HardwareBreakpoint,
    HardwareWatchpoint,
    SoftwareWatchpoint,
    Catchpoint,
    Autostep,
}

/// An entry of the debugger's list of breakpoints, over the whole time in which it was enabled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObservedBreakpoint {
    pub number: BreakpointNumber,
    pub kind: ObservedBreakpointKind,
    /// The location or the watched expression, as the user gave it.
    pub target: Option<String>,
    pub condition: Option<String>,
    pub had_ignore_count: bool,
    /// The hit at which the ignore count lets the breakpoint stop the program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_hit_after_ignoring: Option<u64>,
    /// gdb counts only the hits that meet the condition.
    pub hits: u64,
    /// It is empty for a breakpoint that stayed pending.
    pub places: Vec<FunctionAndLine>,
    pub enabled_from: Micros,
    /// `None` if it was still enabled at the end.
    pub enabled_until: Option<Micros>,
}

/// From this time on, the debugger's latest event is a stop for this signal, or something else.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StopSignalChange {
    pub at: Micros,
    pub signal: Option<SignalNumber>,
}

/// A value of `--ex` to which the debugger answered with an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefusedCommand {
    pub command: String,
    pub message: String,
}

impl std::fmt::Display for BreakpointNumber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::fmt::Display for FunctionAndLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = self.function.iter().cloned().chain(self.source.iter().map(ToString::to_string));
        f.write_str(&parts.collect::<Vec<_>>().join(" at "))
    }
}
