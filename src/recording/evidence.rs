//! What a recording keeps beside states and stacks, so that the analysis can tell causes apart.

use super::{Micros, SignalNumber};
use serde::{Deserialize, Serialize};

/// What shows from outside of why a debugger holds a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ObservedStopKind {
    /// At a breakpoint instruction that the file does not have, or stepping over one.
    Breakpoint,
    /// A SIGTRAP without a breakpoint instruction: a single step or a debug register.
    Step,
    Syscall,
    NewThread,
    NewProcess,
    Signal(SignalNumber),
    /// Nothing shows, but this signal is waiting to stop the thread next.
    Pending(SignalNumber),
}

/// A page fault that a running thread was caught in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PageFaultKind {
    Ordinary,
    /// On a mapping of NVIDIA's unified-memory device.
    Managed,
}

/// A remedy that dbgprof can apply by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AutomaticRemedy {
    /// Commands for the debugger, or options of the sanitizer.
    pub commands: Vec<String>,
    /// Names and values for the program's environment.
    pub environment: Vec<(String, String)>,
}

/// By this time the program had printed this many lines that match `--progress`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProgressCountAtTime {
    pub at: Micros,
    pub units: u64,
}

/// A question that dbgprof puts to a debugger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DebuggerQuery {
    /// `show cuda` and the like, in the session itself.
    Settings,
    /// The same in a fresh session, which tells only what options there are.
    Defaults,
    Breakpoints,
    Statistics,
    /// This one is not asked. It holds the names of the signals that the debugger announced, one on each line.
    Signals,
}
