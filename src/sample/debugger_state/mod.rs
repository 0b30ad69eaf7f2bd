//! Reads from gdb's memory what it is doing: its command, its breakpoints and its latest event. gdb is never stopped or
//! written to for this. docs/internals/debugger-state.md explains the method.

mod addresses;
mod breakpoint_list;
mod breakpoint_log;
mod command_stack;
mod memory;
mod missed_commands;
mod reader;
mod stepping;
mod thread_search;

pub use reader::DebuggerStateReader;
