//! Starts the program, alone or under a debugger.

mod debugger_choice;
mod gdb;
mod input;
mod output;
mod program;
mod transcript;
mod wrapper;

pub use debugger_choice::DebuggerWithCommands;
pub use gdb::GdbSession;
pub use input::RewindableStdin;
pub use output::OutputStreams;
pub use program::{ProgramStartError, TargetProgram};
pub use wrapper::{WRAPPER_COMMAND, become_program};
