//! Starts the program, alone or under a debugger.

mod gdb;
mod input;
mod output;
mod program;
mod transcript;
mod under;
mod wrapper;

pub use gdb::GdbSession;
pub use input::RewindableStdin;
pub use output::{OutputStreams, ProgressTap};
pub use program::{Program, StartError};
pub use under::DebuggerChoice;
pub use wrapper::{WRAPPER_COMMAND, become_program};
