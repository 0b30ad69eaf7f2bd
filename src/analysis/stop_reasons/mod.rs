//! Why a debugger held the program.

mod debugger_state;
mod history;
mod possible;
mod reason;

pub use debugger_state::DebuggerStateHistory;
pub use history::DebuggerStopHistory;
pub use possible::DebuggerStopFeaturesInUse;
pub use reason::{StopReason, StopReasonAndStack};
