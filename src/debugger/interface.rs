//! The trait that describes a debugger.

use crate::recording::{DebuggerKind, DebuggerQuery, ProcessRole, SignalNumber};

/// A debugger, or a tool that is used like one. The methods only answer questions; none of them runs anything.
pub trait Debugger: Sync + std::fmt::Debug {
    /// The value that stands for this debugger in a recording.
    fn kind(&self) -> DebuggerKind;

    /// The command that starts it.
    fn name(&self) -> &'static str;

    /// Whether an executable with this file name is this debugger.
    fn is_executable(&self, file_name: &str) -> bool;

    /// The name and the version, such as `gdb 13.1`, if `banner` is what this debugger prints for `--version`.
    fn version_in(&self, banner: &str) -> Option<String>;

    fn start_method(&self) -> DebuggerStartMethod;

    /// The conda-forge package that installs it. `None` if every Linux distribution has a package of its name.
    fn conda_package(&self) -> Option<&'static str> {
        None
    }

    /// The file whose commands it runs at the start of every session.
    fn init_file(&self) -> Option<&'static str> {
        None
    }

    /// Whether it can stop and step kernels on the GPU.
    fn debugs_kernels(&self) -> bool {
        false
    }

    /// The role of a process that works for this debugger, going by its name or its executable's path. `is_injected`
    /// says whether the process has a variable for which [`Self::is_injection_variable`] holds.
    fn helper_role(&self, _name: &str, _is_injected: bool) -> Option<ProcessRole> {
        None
    }

    /// Whether the debugger sets this environment variable to load its own code into the program.
    fn is_injection_variable(&self, _name: &str) -> bool {
        false
    }

    /// Whether the debugger uses this signal itself, so that a stop for it says nothing about the program.
    fn is_own_signal(&self, _signal: SignalNumber) -> bool {
        false
    }

    /// The breakpoint that the debugger keeps in this function of the program without the user asking for it.
    fn internal_breakpoint_in(&self, _function: &str) -> Option<InternalBreakpointPurpose> {
        None
    }

    /// What the debugger is doing if its own stack has these functions, and passes through these modules below its
    /// innermost command.
    fn activity_in(&self, _functions: &[&str], _modules: &[&str]) -> DebuggerActivity {
        DebuggerActivity::default()
    }

    /// Whether it is the program's ptrace tracer and takes gdb's commands.
    fn is_gdb_based(&self) -> bool {
        matches!(self.start_method(), DebuggerStartMethod::GdbBatch(_))
    }
}

/// How dbgprof runs a program under a debugger.
#[derive(Clone, Copy)]
pub enum DebuggerStartMethod {
    /// With `-batch` and gdb's commands. The debugger is asked these questions about the session.
    GdbBatch(&'static [DebuggerQueryCommand]),
    /// As `DEBUGGER OPTIONS PROGRAM`, which hands on its standard streams and the program's exit status. The function
    /// makes the options from the values of `--ex`.
    CommandPrefix(fn(&[String]) -> Vec<String>),
}

/// A command that dbgprof gives a debugger, and the query under which the recording keeps its output.
pub type DebuggerQueryCommand = (DebuggerQuery, &'static str);

/// The purpose of a breakpoint that a debugger sets for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InternalBreakpointPurpose {
    ApiError,
    JitRegistration,
    /// For `catch throw` and `catch catch`.
    Exception,
}

bitflags::bitflags! {
    /// What a debugger's own stack shows it to be doing.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct DebuggerActivity: u16 {
        const LOADS_MODULE = 1 << 0;
        const STEPS_OVER_BREAKPOINT = 1 << 1;
        const ASKS_DEBUGINFOD = 1 << 2;
        /// It is in its Python, for a script or for work of its own.
        const RUNS_PYTHON = 1 << 3;
        /// This does not hold during a command that a script has given.
        const RUNS_SCRIPT = 1 << 4;
        const STEPS_GPU = 1 << 5;
        const RECORDS = 1 << 6;
        const RESETS_BREAKPOINTS = 1 << 7;
        const READS_REMOTE_FILE = 1 << 8;
        const READS_SYMBOLS = 1 << 9;
        /// It reads all the debug info of one source file, which an index does not spare it.
        const EXPANDS_SYMBOLS = 1 << 10;
        const READS_MACROS = 1 << 11;
        const UNWINDS = 1 << 12;
        const READS_MEMORY = 1 << 13;
    }
}

impl DebuggerActivity {
    /// The activities for which the stack has a sign.
    pub(super) fn shown(signs: impl IntoIterator<Item = (Self, bool)>) -> Self {
        signs.into_iter().filter(|&(_, shows)| shows).map(|(activity, _)| activity).collect()
    }
}

/// Whether one of `names` starts with one of `prefixes`.
pub(super) fn any_starts_with(names: &[&str], prefixes: &[&str]) -> bool {
    names.iter().any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}
