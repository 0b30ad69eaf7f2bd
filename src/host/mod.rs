//! Facts about the machine and the debugger.

mod debugger;
mod probe;
mod rank;

pub use debugger::InstalledDebugger;
pub use rank::Rank;
