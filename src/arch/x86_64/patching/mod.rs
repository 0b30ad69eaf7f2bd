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

pub use crate::arch::patch_types::{
    AgentEvent, CountedEvent, ParkingAddresses, ParkingExtra, SyscallEvents, SyscallSite, Trampoline,
};
pub use entry::{FunctionEntry, PATCH_LOOKAHEAD};
pub use jump::{JUMP_RANGE, JumpSite};
pub use parking::{ParkingSlot, REGISTERS_FROM_DEBUGGER, SystemCallCode};
pub use place::BranchTargets;
pub use syscall_sites::syscall_sites;
pub use trampoline::SavedRegisters;

/// Whether the agent hooks NVIDIA's driver. `processor.h` says the same.
pub const HOOKS_DRIVER: bool = true;
