//! Starts the program, alone or under a debugger.

mod gdb;
mod input;
mod output;
mod program;
mod sanitizer;
mod transcript;
mod under;
mod wrapper;

pub use gdb::GdbSession;
pub use input::RewindableStdin;
pub use output::{OutputStreams, ProgressTap};
pub use program::{Program, StartError};
pub use sanitizer::sanitizer_command;
#[cfg(fuzzing)]
pub use transcript::answers_in;
pub use under::DebuggerChoice;
pub use wrapper::{WRAPPER_COMMAND, become_program};
