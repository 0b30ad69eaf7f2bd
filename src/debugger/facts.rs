//! What a recording knows of its debugger's settings, breakpoints and counts. The debugger's answers are parsed here, once.

use super::breakpoint_listing::{self, ListedBreakpoint};
use super::cuda_options::{self, CudaOptions};
use super::gdb::NEWER_SETTINGS;
use super::gdb_commands::{GdbCommandStopKind, effect_of, sets_breakpoint};
use super::interface::Debugger;
use super::registry::by_kind;
use crate::recording::{
    BreakpointNumber, DebuggerKind, DebuggerQuery, ObservedBreakpoint, ObservedBreakpointKind, Run, SignalNumber,
};
use std::collections::BTreeMap;

/// The kinds of entry in the debugger's list, as far as they stop the program differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakpointKind {
    /// A `dprintf` counts as one too.
    Breakpoint,
    Catchpoint,
    /// Either of the two kinds below.
    Watchpoint,
    HardwareWatchpoint,
    SoftwareWatchpoint,
}

impl BreakpointKind {
    pub fn includes(self, observed: ObservedBreakpointKind) -> bool {
        use ObservedBreakpointKind as Observed;
        match observed {
            Observed::Breakpoint | Observed::HardwareBreakpoint | Observed::Autostep => self == Self::Breakpoint,
            Observed::Catchpoint => self == Self::Catchpoint,
            Observed::HardwareWatchpoint => matches!(self, Self::Watchpoint | Self::HardwareWatchpoint),
            Observed::SoftwareWatchpoint => matches!(self, Self::Watchpoint | Self::SoftwareWatchpoint),
        }
    }
}

/// The functions of cuda-gdb's backend whose calls `maint print cuda_stats` counts, and that tell of the program's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum BackendFunction {
    SuspendDevice,
    ResumeDevice,
    SingleStepWarp,
    ConsumeCudaLogs,
}

#[derive(Clone, Debug)]
pub struct DebuggerFacts {
    pub debugs_kernels: bool,
    /// The debugger is one that dbgprof knows nothing about, such as lldb.
    pub is_foreign: bool,
    /// The list at the end of the run. `None` if the debugger was not asked.
    pub listed: Option<Vec<ListedBreakpoint>>,
    /// The signals that the debugger announced. It does not announce one that it passes on in silence.
    pub announced_signals: Vec<SignalNumber>,
    /// The kind of each entry that the debugger listed, or that dbgprof saw in its memory. `None` if neither list is known.
    known_kinds: Option<Vec<ObservedBreakpointKind>>,
    /// What the user's commands may have set that neither list shows. The list at the end lacks temporary breakpoints and the
    /// watchpoints of local variables.
    unlisted_effects: Vec<GdbCommandStopKind>,
    command_line_sets_breakpoint: bool,
    /// How the commands begin that not every version has, for those that this one has. `None` if it was not asked.
    newer_settings: Option<Vec<String>>,
    pub cuda_options: CudaOptions,
    has_misread_list: bool,
    backend_calls: BTreeMap<BackendFunction, u64>,
}

impl DebuggerFacts {
    pub fn of(run: &Run, kind: Option<DebuggerKind>) -> Self {
        let debugs_kernels = kind.and_then(by_kind).is_some_and(Debugger::debugs_kernels);
        let answer = |query| run.answers.get(&query).map(String::as_str);
        let listed = answer(DebuggerQuery::Breakpoints).map(breakpoint_listing::parse);
        let contradicts = |entry: &ListedBreakpoint| {
            let observed = run.session.breakpoints.as_ref().and_then(|all| all.get(&entry.number));
            observed.is_some_and(|observed| entry.contradicts(observed, debugs_kernels))
        };
        let has_misread_list = listed.iter().flatten().any(contradicts);
        let observed = run.session.breakpoints.as_ref().filter(|_| !has_misread_list);
        let listed_kinds = listed.iter().flatten().map(|entry| entry.kind);
        let observed_kinds = observed.into_iter().flat_map(|all| all.values()).map(|entry| entry.kind);
        let known_kinds =
            (listed.is_some() || observed.is_some()).then(|| listed_kinds.chain(observed_kinds).collect());
        let users_commands = run.start.under.iter().flat_map(|under| &under.commands);
        let signal_names = answer(DebuggerQuery::Signals).unwrap_or_default().lines();
        Self {
            debugs_kernels,
            is_foreign: kind == Some(DebuggerKind::Other),
            has_misread_list,
            listed,
            announced_signals: signal_names.filter_map(SignalNumber::named).collect(),
            known_kinds,
            unlisted_effects: users_commands.filter(|_| observed.is_none()).map(|command| effect_of(command)).collect(),
            command_line_sets_breakpoint: run.start.command.iter().any(|argument| sets_breakpoint(argument)),
            newer_settings: answer(DebuggerQuery::Settings).or(answer(DebuggerQuery::Defaults)).map(newer_settings_in),
            cuda_options: CudaOptions::of(
                &run.start.command,
                answer(DebuggerQuery::Settings).unwrap_or_default(),
                run.debugger_version.as_deref(),
            ),
            backend_calls: backend_calls_in(answer(DebuggerQuery::Statistics).unwrap_or_default()),
        }
    }

    /// Whether this version of the debugger has `command`. Settings come and go between versions.
    pub fn has_command(&self, command: &str) -> bool {
        let is_cudas = command.starts_with("set cuda ");
        let is_newer = is_cudas || NEWER_SETTINGS.iter().any(|(start, _)| command.starts_with(start));
        match &self.newer_settings {
            _ if self.is_foreign => false,
            Some(starts) => !is_newer || starts.iter().any(|start| command.starts_with(start)),
            None => !is_cudas || self.debugs_kernels,
        }
    }

    /// The list that dbgprof has read from the debugger's memory. `None` if there is none, or if the debugger's own answer differs.
    pub fn observed_breakpoints<'r>(&self, run: &'r Run) -> Option<&'r BTreeMap<BreakpointNumber, ObservedBreakpoint>> {
        run.session.breakpoints.as_ref().filter(|_| !self.has_misread_list)
    }

    /// Whether the user had set any breakpoint, watchpoint or catchpoint. `None` if that is not known.
    pub fn lists_any_breakpoint(&self) -> Option<bool> {
        self.known_kinds.as_ref().map(|kinds| !kinds.is_empty())
    }

    /// Like [`Self::lists_any_breakpoint`], but goes by the command line where the debugger was not asked.
    pub fn may_have_breakpoints(&self) -> bool {
        self.lists_any_breakpoint().unwrap_or(self.command_line_sets_breakpoint)
    }

    /// Whether the debugger had an entry of this kind. `None` if that is not known.
    pub fn lists(&self, kind: BreakpointKind) -> Option<bool> {
        self.known_kinds.as_ref().map(|kinds| kinds.iter().any(|&known| kind.includes(known)))
    }

    /// Whether an entry of this kind can have existed during the run.
    pub fn may_have_had(&self, kind: BreakpointKind) -> bool {
        let may_set = |effect: &GdbCommandStopKind| match effect {
            GdbCommandStopKind::Nothing => false,
            GdbCommandStopKind::Breakpoint => kind == BreakpointKind::Breakpoint,
            GdbCommandStopKind::Catchpoint => kind == BreakpointKind::Catchpoint,
            GdbCommandStopKind::Anything => true,
        };
        // A hardware breakpoint traps like a watchpoint.
        let traps_like_it = kind == BreakpointKind::Watchpoint
            && self.known_kinds.iter().flatten().any(|&known| known == ObservedBreakpointKind::HardwareBreakpoint);
        self.lists(kind) != Some(false) || traps_like_it || self.unlisted_effects.iter().any(may_set)
    }

    pub fn listed_of_kind(&self, kind: BreakpointKind) -> impl Iterator<Item = &ListedBreakpoint> {
        self.listed.iter().flatten().filter(move |entry| kind.includes(entry.kind))
    }

    pub fn backend_calls(&self, function: BackendFunction) -> Option<u64> {
        self.backend_calls.get(&function).copied()
    }
}

fn newer_settings_in(listing: &str) -> Vec<String> {
    let gdbs = NEWER_SETTINGS.into_iter().filter(|(_, answer)| listing.contains(answer));
    let cudas = cuda_options::options_in(listing).map(|(name, _)| cuda_options::set_option(name, ""));
    gdbs.map(|(start, _)| start.into()).chain(cudas).collect()
}

fn backend_calls_in(statistics: &str) -> BTreeMap<BackendFunction, u64> {
    let row = |line: &str| {
        let mut cells = line.split([' ', '|']).filter(|cell| !cell.is_empty());
        let function = cells.next()?.parse().ok()?;
        Some((function, cells.next()?.parse().ok()?))
    };
    statistics.lines().filter_map(row).collect()
}
