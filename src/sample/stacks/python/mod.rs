//! Reads the frames of a CPython thread from outside, and puts them among the frames of its native stack. Nothing here
//! attaches to a process or stops it. docs/internals/python.md explains the method.

mod block_cache;
mod code_object;
mod command_line;
mod debug_offsets;
mod frame_chain;
mod interleave;
mod interpreter;
mod lasting_code;
mod layout;
mod line_table;
mod process;
#[cfg(test)]
mod tests;
mod thread;
mod thread_state;

pub use process::ProcessPythonState;
pub use thread::PythonStackReader;
