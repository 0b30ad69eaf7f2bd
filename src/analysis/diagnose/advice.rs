//! A remedy as a cause states it. `remedy.rs` puts it into words, and leaves out what the user's debugger lacks.

use super::inputs::DiagnosisInputs;
use crate::debugger::gdb::SKIP_LIBRARY_SYMBOLS;

/// A `purpose` continues the sentence after the command or the variable.
pub enum Advice {
    /// Only the user can make this change. Commands stand between backticks.
    ByHand(String),
    /// The same, with commands of gdb. Another debugger's user gets the second sentence, or nothing.
    InGdb(String, Option<&'static str>),
    Commands {
        commands: Vec<String>,
        purpose: String,
    },
    SanitizerOptions {
        options: Vec<String>,
        purpose: &'static str,
    },
    /// An environment variable of the program.
    Variable {
        name: &'static str,
        value: String,
        purpose: &'static str,
    },
    /// `dbgprof reach` with these options. Here the purpose comes first.
    Reach {
        purpose: &'static str,
        options: Vec<String>,
    },
}

impl Advice {
    pub fn by_hand(action: impl Into<String>) -> Self {
        Self::ByHand(action.into())
    }

    pub fn in_gdb(action: impl Into<String>) -> Self {
        Self::InGdb(action.into(), None)
    }

    pub fn in_gdb_or(action: impl Into<String>, in_other_debugger: &'static str) -> Self {
        Self::InGdb(action.into(), Some(in_other_debugger))
    }

    pub fn commands(commands: impl IntoIterator<Item = impl Into<String>>, purpose: impl Into<String>) -> Self {
        Self::Commands { commands: commands.into_iter().map(Into::into).collect(), purpose: purpose.into() }
    }

    pub fn variable(name: &'static str, value: impl Into<String>, purpose: &'static str) -> Self {
        Self::Variable { name, value: value.into(), purpose }
    }

    /// For stops that neither a setting nor a small change to the program removes. `when` ends the sentence.
    pub fn attach_late(inputs: &DiagnosisInputs, when: &str) -> Self {
        let debugger = inputs.ledger.known_debugger().filter(|debugger| debugger.is_gdb_based());
        let name = debugger.map_or("gdb", |debugger| debugger.name());
        let action = format!("start the program alone, and attach with `{name} -p PID` {when}");
        Self::in_gdb_or(action, "start the program alone, and attach the debugger later")
    }

    pub fn skip_library_symbols(inputs: &DiagnosisInputs, purpose: &str) -> Self {
        let purpose = format!("{purpose}; a breakpoint in a library then needs `sharedlibrary NAME`");
        // The setting can disable breakpoints in libraries, which would make a trial look faster than the remedy is.
        match inputs.debugger.may_have_breakpoints() {
            true => Self::in_gdb(format!("`{SKIP_LIBRARY_SYMBOLS}` {purpose}")),
            false => Self::commands([SKIP_LIBRARY_SYMBOLS], purpose),
        }
    }

    pub fn launch_less(inputs: &DiagnosisInputs) -> Self {
        Self::by_hand(match inputs.uses_graphs() {
            true => {
                "launch less often outside the part that is replayed: fuse these kernels, or move them into that part"
            }
            false => "launch less often: capture the loop in a CUDA graph, or fuse the kernels",
        })
    }
}
