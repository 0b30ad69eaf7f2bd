//! The registers with which a thread enters the code that finishes its system call. `in_process/finisher_entry.S` is the
//! other half.

use super::instruction::{FRAME_POINTER, SP};
use super::registers::{RED_ZONE, UserRegisters, WORD};
use crate::arch::Address;

/// The number of words that [`UserRegisters::state_to_go_back_to`] returns.
pub const SAVED_WORDS: usize = 9;
/// Arm has no jump to a far address without a register, and a system call keeps them all. Linkers use this one between any
/// function and the next, and compilers take it last. No system call of a C library has a value in it.
pub(super) const SPARE: usize = 17;

impl UserRegisters {
    /// The highest address of the stack that the program has nothing in.
    pub fn top_of_free_stack(&self) -> Address {
        Address(self.sp().offset(-RED_ZONE).0 & !(WORD as u64 - 1))
    }

    /// The place of the return address, if the thread called a function now that makes a frame record.
    pub fn next_return_slot(&self) -> Address {
        self.sp().offset(-WORD)
    }

    /// The words that such a call would put on the stack. The last is in the return slot.
    pub fn words_of_call(&self) -> Vec<u64> {
        vec![self.general[FRAME_POINTER], self.pc().0]
    }

    /// What the finishing code restores. `in_return_slot` is the word at [`Self::next_return_slot`].
    pub fn state_to_go_back_to(&self, in_return_slot: u64) -> [u64; SAVED_WORDS] {
        let (frame_pointer, result) = (self.general[FRAME_POINTER], self.syscall_result() as u64);
        [self.sp().0, self.pc().0, in_return_slot, frame_pointer, result, self.may_follow_handler.into(), 0, 0, 0]
    }

    /// Sends the thread to `enter`, with the call's description on top of its stack.
    pub fn entering_finisher(&self, entry: Address, call: Address) -> Self {
        self.at(entry).with(SPARE, call.0).with(SP, call.0 & !15)
    }

    /// The kernel restarts nothing here. A call is seen only if no signal handler is about to run.
    pub fn entering_finisher_after_stop(&self, entry: Address, call: Address) -> Self {
        self.entering_finisher(entry, call)
    }

    /// Sends the thread to `enter_as_if_called`. The [`Self::words_of_call`] must have been written.
    pub fn entering_finisher_as_if_called(&self, entry: Address, call: Address) -> Self {
        let record = self.sp().offset(-2 * WORD).0;
        self.at(entry).with(SPARE, call.0).with(SP, record).with(FRAME_POINTER, record)
    }

    /// Sends a thread that stands at `after_own_call` to `own_call_after_stop`.
    pub fn after_cut_in_finisher(&self, entry: Address) -> Self {
        self.at(entry)
    }
}
