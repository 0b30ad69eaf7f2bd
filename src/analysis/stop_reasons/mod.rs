//! Why a debugger held the program.

mod history;
mod reason;

pub use history::StopHistory;
pub use reason::{DebuggerStop, StopReason};
