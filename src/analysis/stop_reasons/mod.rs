//! Why a debugger held the program.

mod history;
mod possible;
mod reason;

pub use history::StopHistory;
pub use possible::PossibleStopReasons;
pub use reason::{DebuggerStop, StopReason};
