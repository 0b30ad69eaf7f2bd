//! The machine code that `dbgprof reach` puts into a program. docs/internals/reach.md explains the method.
//!
//! All of it keeps working without dbgprof. None of it is a trap, which would end a program that has no tracer.

mod entry;
mod jump;
mod moved_code;
mod parking;
mod place;
mod syscall_sites;
mod trampoline;

pub use entry::{FunctionEntry, PATCH_LOOKAHEAD};
pub use jump::JumpSite;
pub use parking::{ParkingAddresses, ParkingExtra, ParkingSlot, REGISTERS_FROM_DEBUGGER, SystemCallCode};
pub use place::BranchTargets;
pub use syscall_sites::{SyscallSite, syscall_sites};
pub use trampoline::{AgentEvent, CountedEvent, SavedRegisters, SyscallEvents, Trampoline};
