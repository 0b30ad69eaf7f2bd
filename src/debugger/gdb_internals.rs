//! The functions and variables inside gdb that dbgprof reads. docs/internals/debugger-state.md explains the method.

use crate::recording::SignalNumber;

/// A function of gdb. Distributions strip gdb, so each can also be found by a message that only its code refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GdbFunction {
    pub name: &'static str,
    /// The start of that message.
    pub message: &'static str,
}

const fn function(name: &'static str, message: &'static str) -> GdbFunction {
    GdbFunction { name, message }
}

pub const EXECUTE_COMMAND: GdbFunction = function("execute_command", "That is not a command, just a help topic.");
pub const EXECUTE_MI_COMMAND: GdbFunction = function("mi_execute_command", "^done");
pub const NORMAL_STOP: GdbFunction = function("normal_stop", "No unwaited-for children left.");
pub const INFERIOR_THREAD: GdbFunction = function("inferior_thread", "current_thread_ != nullptr");
pub const RESET_BREAKPOINTS: GdbFunction = function("breakpoint_re_set", "Error in re-setting breakpoint");
pub const TRANSFER_MEMORY: GdbFunction = function("target_xfer_partial", "Writing to memory is not allowed");
pub const RECORD_WAIT: GdbFunction = function("record_full_wait_1", "Process record: record_full_wait ");
pub const READ_REMOTE_FILE: GdbFunction = function("remote_target::remote_hostio_pread_vFile", "vFile:pread:");
pub const ADD_SYMBOL_FILE: GdbFunction = function("symbol_file_add_with_addrs", "Reading symbols from %ps");
pub const EXPAND_SYMBOLS: GdbFunction = function("dw2_instantiate_symtab", "Expanding one or more symtabs");
pub const DECODE_MACROS: GdbFunction = function("dwarf_decode_macro_bytes", "recursive DW_MACRO_import in ");
pub const UNWIND_FRAME: GdbFunction = function("get_prev_frame_always_1", "get_prev_frame_always_1");
/// Asks a pretty-printer for the children of a variable in an IDE.
pub const LIST_PRINTED_CHILDREN: GdbFunction =
    function("update_dynamic_varobj_children", "%s: requested an iterator from a non-dynamic varobj");

pub const FUNCTIONS: [GdbFunction; 13] = [
    EXECUTE_COMMAND,
    EXECUTE_MI_COMMAND,
    NORMAL_STOP,
    INFERIOR_THREAD,
    RESET_BREAKPOINTS,
    TRANSFER_MEMORY,
    RECORD_WAIT,
    READ_REMOTE_FILE,
    ADD_SYMBOL_FILE,
    EXPAND_SYMBOLS,
    DECODE_MACROS,
    UNWIND_FRAME,
    LIST_PRINTED_CHILDREN,
];

/// Counts the stops that the user gets to see. [`NORMAL_STOP`] adds one to it.
pub const STOP_COUNTER: &str = "current_stop_id";
/// Points to the first breakpoint. [`RESET_BREAKPOINTS`] reads it.
pub const BREAKPOINT_LIST: &str = "breakpoint_chain";
/// Points to the selected thread. [`INFERIOR_THREAD`] reads it.
pub const SELECTED_THREAD: &str = "current_thread_";
/// The latest event of the program, as a kind and a signal.
pub const LATEST_EVENT: &str = "target_last_waitstatus";
/// One of these changes between two commands that come from a terminal or from a script.
pub const INPUT_COUNTERS: [&str; 3] = ["history_length", "history_base", "source_line_number"];

/// gdb has numbers of its own for signals. These are Linux's numbers for gdb's 1 to 32.
const LINUX_SIGNALS: [i32; 32] = [
    1, 2, 3, 4, 5, 6, 0, 8, 9, 7, 11, 31, 13, 14, 15, 23, 19, 20, 18, 17, 21, 22, 29, 24, 25, 26, 27, 28, 0, 10, 12, 30,
];

pub fn linux_signal(gdbs_number: u32) -> Option<SignalNumber> {
    let number = match gdbs_number {
        // The real-time signals from 33 to 63.
        45..=75 => gdbs_number as i32 - 12,
        _ => *LINUX_SIGNALS.get(gdbs_number.checked_sub(1)? as usize)?,
    };
    (number > 0).then_some(SignalNumber(number))
}
