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

/// The settings that older versions lack. Each has the start of its command, and words from the answer to its `show`.
pub(super) const NEWER_SETTINGS: [(&str, &str); 2] =
    [("set debuginfod ", "Debuginfod functionality"), ("set index-cache ", "index cache is")];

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
        // gdb calls into its own Python at each stop and for each frame that it unwinds, and shuts it down as it exits.
        let above_unwinding =
            below_command.split(|name| *name == internals::UNWIND_FRAME.name).next().unwrap_or_default();
        let runs_script = (any_starts_with(above_unwinding, &["_PyEval_EvalFrame"])
            && !functions.contains(&"Py_FinalizeEx"))
            || has(internals::LIST_PRINTED_CHILDREN);
        DebuggerActivity::shown([
            (DebuggerActivity::ASKS_DEBUGINFOD, any_starts_with(modules, &["libdebuginfod"])),
            (DebuggerActivity::RUNS_PYTHON, runs_script || any_starts_with(modules, &["libpython"])),
            (DebuggerActivity::RUNS_SCRIPT, runs_script),
            (
                DebuggerActivity::RECORDS,
                has(internals::RECORD_WAIT) || any_starts_with(functions, &["record_full_base_target::wait"]),
            ),
            (DebuggerActivity::RESETS_BREAKPOINTS, has(internals::RESET_BREAKPOINTS)),
            (
                DebuggerActivity::READS_REMOTE_FILE,
                any_starts_with(functions, &["remote_target::remote_hostio_", "remote_target::fileio_"]),
            ),
            (DebuggerActivity::READS_SYMBOLS, has(internals::ADD_SYMBOL_FILE) || has(internals::EXPAND_SYMBOLS)),
            (DebuggerActivity::EXPANDS_SYMBOLS, has(internals::EXPAND_SYMBOLS)),
            (DebuggerActivity::READS_MACROS, has(internals::DECODE_MACROS)),
            (DebuggerActivity::UNWINDS, has(internals::UNWIND_FRAME)),
            (DebuggerActivity::READS_MEMORY, has(internals::TRANSFER_MEMORY)),
        ])
    }
}

/// The command that makes the debugger pass signals on without a message or a prompt.
pub fn pass_silently(signals: &[SignalNumber]) -> String {
    let names: Vec<_> = signals.iter().map(ToString::to_string).collect();
    format!("handle {} nostop noprint", names.join(" "))
}

/// Whether gdb may call a function of the program in order to test this condition. Its own functions begin with a dollar sign.
pub fn may_call_function(condition: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let calls = |(before, _): (usize, &str)| {
        let name = condition[..before].trim_end().rsplit(|c| !is_in_name(c)).next().unwrap_or_default();
        !name.is_empty() && !name.starts_with('$') && name != "sizeof"
    };
    condition.match_indices('(').any(calls)
}

pub(super) fn is_version_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_function_of_the_programs_counts_as_a_call() {
        assert!(["is_bad(i)", "i > 3 && cells.at (i)", "(int) strlen(name)"].into_iter().all(may_call_function));
        assert!(!["i < 0", "(long) (i + 1) > sizeof(int)", "$_streq(name, other)"].into_iter().any(may_call_function));
    }
}
