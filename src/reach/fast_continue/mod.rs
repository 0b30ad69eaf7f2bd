//! `fast-continue`: the debugger detaches, the agent tests its breakpoints, and the same debugger attaches again.
//! docs/internals/conditions.md explains the method.

mod carried;
mod channel;
mod gates;
mod helper;

pub use carried::CarriedBreakpoints;
pub use channel::{ChannelEvent, StepChannel};
pub use gates::close_gates;
pub use helper::{STEP_COMMAND, ask_for_step};
