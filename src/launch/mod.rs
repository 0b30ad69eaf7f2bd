//! Starts the program, alone or under a debugger.

mod gdb;
mod input;
mod output;
mod program;
mod transcript;
mod wrapper;

pub use gdb::{GdbSession, Under};
pub use input::Input;
pub use output::{Streams, Tap};
pub use program::{Program, StartError};
#[cfg(fuzzing)]
pub use transcript::answers_in;
pub use wrapper::{WRAPPER_COMMAND, become_program};
