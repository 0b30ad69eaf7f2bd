//! The machine code that `dbgprof reach` puts into a program. docs/internals/reach.md explains the method.
//!
//! All of it keeps working without dbgprof. A patch is always one branch in the place of one instruction.

mod entry;
mod jump;
mod moved_code;
mod parking;
mod place;
mod syscall_sites;
mod template;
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

/// Whether the agent hooks NVIDIA's driver. That has never been tried on Arm. `processor.h` says the same.
pub const HOOKS_DRIVER: bool = false;
