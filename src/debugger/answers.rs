//! What a recording knows of its debugger's settings and breakpoints.

use super::cuda_gdb::option_line;
use super::gdb::Gdb;
use super::gdb_commands::{GdbCommandStopKind, effect_of, sets_breakpoint};
use super::interface::Debugger;
use super::registry::ALL;
use crate::recording::{BreakpointNumber, DebuggerQuery, ObservedBreakpointKind, Run, SignalNumber};

/// A type of entry in the output of `info breakpoints`.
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

    /// An entry of this kind contains one of these.
    fn type_names(self) -> &'static [&'static str] {
        match self {
            Self::Breakpoint => &["breakpoint", "dprintf"],
            Self::Catchpoint => &["catchpoint"],
            Self::Watchpoint => &["watchpoint"],
            Self::HardwareWatchpoint => &["hw watchpoint", "read watchpoint", "acc watchpoint"],
            Self::SoftwareWatchpoint => &["  watchpoint"],
        }
    }
}

/// The answers that the debugger of one run gave. Where it was not asked, the run's command line is used.
#[derive(Clone, Copy)]
pub struct DebuggerSettingsAndBreakpoints<'r> {
    run: &'r Run,
    debugger: Option<&'static dyn Debugger>,
}

impl<'r> DebuggerSettingsAndBreakpoints<'r> {
    /// A regular expression for a line of `info breakpoints` that names nothing.
    pub const FIXED_LINE_PATTERN: &'static str = r"^(?:Num .*|No breakpoints.*|\s+[a-z]+ already hit \d+ times?)$";
    /// A regular expression for the line of an entry, or of one of its places, up to where the user's names can begin.
    pub const ENTRY_PATTERN: &'static str =
        r"^\d+(?: +[a-z ]+ (?:keep|del|dis)|\.\d+) +(?:y-?|n|N\*)(?: +<(?:PENDING|MULTIPLE)>)?";
    /// A regular expression for the words before an entry's condition.
    pub const CONDITION_PATTERN: &'static str = r"^\s+stop only if";

    pub fn new(run: &'r Run, debugger: Option<&'static dyn Debugger>) -> Self {
        Self { run, debugger }
    }

    fn answer(&self, query: DebuggerQuery) -> Option<&'r str> {
        self.run.answers.get(&query).map(String::as_str)
    }

    pub fn debugs_kernels(&self) -> bool {
        self.debugger.is_some_and(Debugger::debugs_kernels)
    }

    /// Whether this version of the debugger has `command`. Settings come and go between versions.
    pub fn has_command(&self, command: &str) -> bool {
        match self.answer(DebuggerQuery::Settings).or(self.answer(DebuggerQuery::Defaults)) {
            Some(listing) => ALL.iter().find_map(|debugger| debugger.lists_setting(command, listing)).unwrap_or(true),
            None => self.debugger.filter(|debugger| debugger.is_gdb_based()).unwrap_or(&Gdb).usually_has(command),
        }
    }

    /// What the session itself showed for a `set cuda` option.
    pub fn cuda_option(&self, name: &str) -> Option<&'r str> {
        option_line(self.answer(DebuggerQuery::Settings)?, name)
    }

    /// Whether a `set cuda` option that is `none` by default had another value. `None` if that is not known.
    pub fn is_cuda_option_on(&self, name: &str) -> Option<bool> {
        let mut arguments = self.run.start.command.iter().rev();
        let given = arguments.find_map(|argument| argument.strip_prefix("set cuda ")?.strip_prefix(name));
        self.cuda_option(name).or(given).map(|value| !value.contains("none"))
    }

    /// Whether dbgprof has seen an entry that fits in the debugger's memory. `None` if it could not read the list there.
    fn has_observed(&self, fits: impl Fn(ObservedBreakpointKind) -> bool) -> Option<bool> {
        self.run.session.breakpoints.as_ref().map(|all| all.values().any(|entry| fits(entry.kind)))
    }

    /// Whether the user had set any breakpoint, watchpoint or catchpoint. `None` if that is not known.
    pub fn lists_any_breakpoint(&self) -> Option<bool> {
        self.answer(DebuggerQuery::Breakpoints).map(|list| list.lines().count() > 1).max(self.has_observed(|_| true))
    }

    /// Like [`Self::lists_any_breakpoint`], but goes by the command line where the debugger was not asked.
    pub fn may_have_breakpoints(&self) -> bool {
        let is_on_command_line = || self.run.start.command.iter().any(|argument| sets_breakpoint(argument));
        self.lists_any_breakpoint().unwrap_or_else(is_on_command_line)
    }

    /// Whether the debugger had an entry of this kind. `None` if that is not known.
    pub fn lists(&self, kind: BreakpointKind) -> Option<bool> {
        let is_of_kind = |line: &str| kind.type_names().iter().any(|name| line.contains(name));
        self.answer(DebuggerQuery::Breakpoints)
            .map(|list| list.lines().skip(1).any(is_of_kind))
            .max(self.has_observed(|observed| kind.includes(observed)))
    }

    /// Whether an entry of this kind can have existed during the run. `info breakpoints` is from the run's end, and lacks
    /// temporary breakpoints and the watchpoints of local variables. If it is all that is known, the user's commands count too.
    pub fn may_have_had(&self, kind: BreakpointKind) -> bool {
        let may_set = |command: &String| match effect_of(command) {
            GdbCommandStopKind::Nothing => false,
            GdbCommandStopKind::Breakpoint => kind == BreakpointKind::Breakpoint,
            GdbCommandStopKind::Catchpoint => kind == BreakpointKind::Catchpoint,
            GdbCommandStopKind::Anything => true,
        };
        // A hardware breakpoint traps like a watchpoint.
        let has_hardware_breakpoint = || {
            self.answer(DebuggerQuery::Breakpoints).is_some_and(|list| list.contains("hw breakpoint"))
                || self.has_observed(|observed| observed == ObservedBreakpointKind::HardwareBreakpoint) == Some(true)
        };
        let has_complete_list = self.run.session.breakpoints.is_some();
        self.lists(kind) != Some(false)
            || (kind == BreakpointKind::Watchpoint && has_hardware_breakpoint())
            || (!has_complete_list && self.run.start.under.iter().flat_map(|under| &under.commands).any(may_set))
    }

    /// The entries of `info breakpoints` of this kind, each on one line with its condition and its count of hits.
    pub fn breakpoints(&self, kind: BreakpointKind) -> Vec<String> {
        let mut entries: Vec<String> = Vec::new();
        for line in self.answer(DebuggerQuery::Breakpoints).unwrap_or_default().lines().skip(1) {
            let words = line.split_whitespace().filter(|word| !word.starts_with("0x") && !["keep", "y"].contains(word));
            let text = words.collect::<Vec<_>>().join(" ");
            match entries.last_mut() {
                Some(entry) if line.starts_with(char::is_whitespace) => entry.extend([", ", &text]),
                _ => entries.push(text),
            }
        }
        entries.retain(|entry| entry.split(' ').skip(1).take(2).any(|word| kind.type_names().contains(&word)));
        entries
    }

    /// The breakpoints that gdb has disabled at one of their places, since their condition is invalid there.
    pub fn with_invalid_condition(&self) -> Vec<BreakpointNumber> {
        let lines =
            self.answer(DebuggerQuery::Breakpoints).unwrap_or_default().lines().filter(|line| line.contains(" N* "));
        let mut numbers: Vec<_> =
            lines.filter_map(|line| line.split(['.', ' ']).next()?.parse().ok().map(BreakpointNumber)).collect();
        numbers.dedup();
        numbers
    }

    /// The hits of all listed breakpoints. `None` if one has a condition, since gdb counts only the hits that meet it.
    pub fn breakpoint_hits(&self) -> Option<u64> {
        let hits = |entry: &String| entry.split_once("already hit ")?.1.split(' ').next()?.parse::<u64>().ok();
        let entries = self.breakpoints(BreakpointKind::Breakpoint);
        let are_all_counted = !self.answer(DebuggerQuery::Breakpoints)?.contains("stop only i");
        are_all_counted.then(|| entries.iter().filter_map(hits).fold(0, u64::saturating_add))
    }

    /// How often cuda-gdb called this function of its backend, by `maint print cuda_stats`.
    pub fn backend_calls(&self, function: &str) -> Option<u64> {
        self.answer(DebuggerQuery::Statistics)?.lines().find_map(|line| {
            let mut cells = line.split([' ', '|']).filter(|cell| !cell.is_empty());
            cells.next().filter(|name| *name == function).and(cells.next())?.parse().ok()
        })
    }

    /// Whether the debugger announced this signal. It does not announce one that it passes on in silence.
    pub fn announced(&self, signal: SignalNumber) -> bool {
        self.answer(DebuggerQuery::Signals).is_some_and(|names| names.lines().any(|name| name == signal.to_string()))
    }
}
