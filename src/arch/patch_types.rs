//! What `dbgprof reach` tells each processor's `patching`, and what it gets back.

use super::address::Address;
use super::syscall_kinds::Syscall;
use crate::arch::{ElfAddress, SignalNumber};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnpatchableFunction {
    #[error("it does not start with an instruction")]
    NoCode,
    #[error("it begins with a loop whose turns cannot be told from calls")]
    LoopsToEntry,
}

#[derive(Clone, Debug)]
pub struct SyscallSite {
    /// The patch begins here.
    pub start: ElfAddress,
    /// The instructions from there on, up to and without the one that enters the kernel.
    pub(super) leading_code: Vec<u8>,
    /// `None` if the number is an argument of the function, as in `syscall`.
    pub number: Option<Syscall>,
    /// Nothing but this number can be in the register.
    pub is_number_certain: bool,
    /// musl, and glibc from 2.41 on, make every call that `pthread_cancel` can end at one place.
    pub is_shared_cancellation_point: bool,
}

/// A call of the agent: the address of its `enter_agent`, and the event.
#[derive(Clone, Copy)]
pub struct AgentEvent {
    pub entry: Address,
    pub event: i32,
}

/// Where a trampoline counts its calls.
#[derive(Clone, Copy)]
pub struct CountedEvent {
    /// Calls are counted while this word is not zero.
    pub is_counting: Address,
    /// A call that is not counted sets this word.
    pub has_progressed: Address,
    /// The count is atomic while this word is not zero. A plain one is several times faster.
    pub has_threads: Address,
    /// This word points to the counts.
    pub counts: Address,
    pub count_offset: i32,
    pub limit_offset: i32,
    /// The number of earlier calls is added to this event, above its lowest byte.
    pub over_limit: AgentEvent,
}

#[derive(Clone, Copy)]
pub struct SyscallEvents {
    pub before: AgentEvent,
    /// This is for a call that returns zero in a new thread or process.
    pub in_child: Option<AgentEvent>,
}

/// What a trampoline stands before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrampolineKind {
    Function,
    Place,
    SystemCall,
}

#[derive(Clone, Debug)]
pub struct Trampoline {
    pub code: Range<Address>,
    pub(super) kind: TrampolineKind,
    /// The new and the old address of each instruction that has been moved.
    pub(super) origins: Vec<(Address, Address)>,
}

impl Trampoline {
    /// The address from which the instruction at `pc` was moved here.
    pub fn origin_of(&self, pc: Address) -> Option<Address> {
        self.origins.iter().find(|(new, _)| *new == pc).map(|&(_, old)| old)
    }

    /// The address to which the instruction at `pc` was moved.
    pub fn copy_of(&self, pc: Address) -> Option<Address> {
        self.origins.iter().find(|(_, old)| *old == pc).map(|&(new, _)| new)
    }
}

/// The words that a parked thread reads.
#[derive(Clone, Copy)]
pub struct ParkingAddresses {
    /// The thread leaves when these 32 bits are zero.
    pub stays: Address,
    /// The thread counts these 32 bits down after each nap, and leaves at zero. dbgprof keeps setting them again.
    pub naps_left: Address,
    /// The thread sets these 32 bits to zero as it leaves.
    pub is_parked: Address,
    /// A `timespec` of the thread's own, which starts as zero. It holds what a signal handler has left of a nap.
    pub rest_of_nap: Address,
    /// As many bytes of the thread's own as its slot needs to leave, and the routine of the agent that it needs for that.
    #[cfg_attr(target_arch = "x86_64", expect(dead_code))]
    pub way_out: (Address, Option<Address>),
}

/// What a thread does in a slot besides waiting.
#[derive(Clone, Copy)]
pub enum ParkingExtra {
    /// It takes this signal, which was held back from it, if it leaves without the debugger's help.
    Signal(SignalNumber),
    /// It comes from a function that returns an error code, and waits only if that is zero.
    LeavesOnError,
}
