//! Why a debugger held the program.
//!
//! A stop gets its reason from the first of three sources that gives one: the debugger's own state, the trap at which a thread
//! is held, or the nearest stop that has a reason.

mod debugger_state;
mod list;
mod reason;
mod standstills;
mod traps;

pub use list::StopList;
pub use reason::{HeldByDeadlock, Stop, StopReason, StopSource};
pub use traps::{Instruction, instructions};
