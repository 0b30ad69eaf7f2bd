//! The GNU debugger.

use super::gdb_internals::{self as internals, GdbFunction};
use super::interface::{
    Debugger, DebuggerActivity, DebuggerQueryCommand, DebuggerStartMethod, InternalBreakpointPurpose, any_starts_with,
};
use crate::recording::{DebuggerKind, DebuggerQuery, SignalNumber};

/// A JIT calls this empty function to tell the debugger of new code.
pub const JIT_REGISTRATION_FUNCTION: &str = "__jit_debug_register_code";
/// The variable through which a JIT lists its code. Without this symbol the debugger ignores the JIT.
pub const JIT_DESCRIPTOR: &str = "__jit_debug_descriptor";

pub const DISABLE_DEBUGINFOD: &str = "set debuginfod enabled off";
pub const ENABLE_INDEX_CACHE: &str = "set index-cache enabled on";
pub const DISABLE_PRETTY_PRINTERS: &str = "disable pretty-printer";
pub const READ_LOCAL_FILES: &str = "set sysroot /";
pub const SKIP_LIBRARY_SYMBOLS: &str = "set auto-solib-add off";

/// The questions about settings show those that remedies change. A version that lacks one answers with an error.
pub(super) const QUESTIONS: [DebuggerQueryCommand; 4] = [
    (DebuggerQuery::Settings, "show auto-solib-add"),
    (DebuggerQuery::Settings, "show debuginfod enabled"),
    (DebuggerQuery::Settings, "show index-cache enabled"),
    (DebuggerQuery::Breakpoints, "info breakpoints"),
];

#[derive(Debug)]
pub struct Gdb;

impl Debugger for Gdb {
    fn kind(&self) -> DebuggerKind {
        DebuggerKind::Gdb
    }

    fn name(&self) -> &'static str {
        "gdb"
    }

    /// Such as `gdb`, `gdb-multiarch` and `x86_64-linux-gnu-gdb`.
    fn is_executable(&self, file_name: &str) -> bool {
        file_name.split(['-', '.', ' ']).any(|word| word == "gdb")
    }

    fn version_in(&self, banner: &str) -> Option<String> {
        let line = banner.lines().find(|line| line.starts_with("GNU gdb"))?;
        let number = line.split_whitespace().rfind(|word| is_version_number(word));
        Some(number.map_or("gdb".into(), |number| format!("gdb {number}")))
    }

    fn start_method(&self) -> DebuggerStartMethod {
        DebuggerStartMethod::GdbBatch(&QUESTIONS)
    }

    fn init_file(&self) -> Option<&'static str> {
        Some("~/.gdbinit")
    }

    fn internal_breakpoint_in(&self, function: &str) -> Option<InternalBreakpointPurpose> {
        match function {
            JIT_REGISTRATION_FUNCTION => Some(InternalBreakpointPurpose::JitRegistration),
            "__cxa_throw" | "__cxa_rethrow" | "__cxa_begin_catch" => Some(InternalBreakpointPurpose::Exception),
            _ => None,
        }
    }

    /// In a stripped gdb, only the functions of [`internals::FUNCTIONS`] have names.
    fn activity_in(&self, functions: &[&str], modules: &[&str]) -> DebuggerActivity {
        let has = |function: GdbFunction| functions.contains(&function.name);
        let below_command =
            functions.rsplit(|name| *name == internals::EXECUTE_COMMAND.name).next().unwrap_or_default();
        DebuggerActivity {
            asks_debuginfod: any_starts_with(modules, &["libdebuginfod"]),
            runs_python: any_starts_with(modules, &["libpython"])
                || any_starts_with(below_command, &["_PyEval_"])
                || has(internals::LIST_PRINTED_CHILDREN),
            records: has(internals::RECORD_WAIT) || any_starts_with(functions, &["record_full_base_target::wait"]),
            resets_breakpoints: has(internals::RESET_BREAKPOINTS),
            reads_remote_file: any_starts_with(functions, &["remote_target::remote_hostio_", "remote_target::fileio_"]),
            reads_symbols: has(internals::ADD_SYMBOL_FILE) || has(internals::EXPAND_SYMBOLS),
            unwinds: has(internals::UNWIND_FRAME),
            reads_memory: has(internals::TRANSFER_MEMORY),
            ..DebuggerActivity::default()
        }
    }

    fn lists_setting(&self, command: &str, listing: &str) -> Option<bool> {
        let answers = [("set debuginfod", "Debuginfod functionality"), ("set index-cache", "index cache is")];
        let (_, answer) = answers.into_iter().find(|(setting, _)| command.starts_with(setting))?;
        Some(listing.contains(answer))
    }

    fn usually_has(&self, command: &str) -> bool {
        !command.starts_with("set cuda ")
    }
}

/// The command that makes the debugger pass a signal on without a message or a prompt.
pub fn pass_silently(signal: SignalNumber) -> String {
    format!("handle {signal} nostop noprint")
}

pub(super) fn is_version_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')
}
