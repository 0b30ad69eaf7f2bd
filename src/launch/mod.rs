//! Starts the program, alone or under a debugger.

mod debugger_choice;
mod gdb;
mod input;
mod line_buffering;
#[expect(dead_code, reason = "no run has its output discarded")]
mod output;
mod program;
mod transcript;
mod wrapper;

pub use debugger_choice::DebuggerWithCommands;
pub use gdb::GdbSession;
pub use input::RewindableStdin;
pub use line_buffering::{LineBufferingRelay, RELAY_COMMAND, relay_command, relay_output};
pub use output::{OutputStreams, ProgramOutputRelay};
pub use program::{ProgramStartError, TargetProgram};
pub use wrapper::{WRAPPER_COMMAND, become_program};
