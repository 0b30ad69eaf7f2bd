//! Why a debugger held the program.

mod history;
mod possible;
mod reason;

pub use history::DebuggerStopHistory;
pub use possible::DebuggerStopFeaturesInUse;
pub use reason::{StopReason, StopReasonAndStack};
