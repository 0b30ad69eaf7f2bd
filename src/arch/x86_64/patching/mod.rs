//! The machine code that `dbgprof reach` puts into a program. docs/reach.md explains the method.
//!
//! All of it keeps working without dbgprof: if nobody answers, it restores the thread's registers and goes on.

mod entry;
mod parking;
mod trampoline;

pub use entry::{EntryPatchKind, FunctionEntry, PATCH_LOOKAHEAD, TrapReason};
pub use parking::{ParkingAddresses, ParkingExtra, ParkingSlot, SystemCall, SystemCallCode};
pub use trampoline::{Counter, HandleTable, HookCondition, LOCK_PREFIX, NOTIFYING_SIGNAL, Notification, Trampoline};
