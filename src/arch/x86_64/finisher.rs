//! The registers with which a thread enters the code that finishes its system call. `in_process/finisher_entry.S` is the
//! other half.

use super::registers::{RED_ZONE, UserRegisters, WORD};
use crate::arch::Address;
use crate::arch::syscall_kinds::RESTART_UNLESS_HANDLED;

/// The number of words that [`UserRegisters::state_to_go_back_to`] returns.
pub const SAVED_WORDS: usize = 9;

impl UserRegisters {
    /// The highest address of the stack that the program has nothing in.
    pub fn top_of_free_stack(&self) -> Address {
        Address(self.sp().offset(-RED_ZONE).0 & !(WORD as u64 - 1))
    }

    /// The place of the return address, if the thread called a function now.
    pub fn next_return_slot(&self) -> Address {
        self.sp().offset(-WORD)
    }

    /// The words that such a call would put on the stack. The last is in the return slot.
    pub fn words_of_call(&self) -> Vec<u64> {
        vec![self.pc().0]
    }

    /// What the finishing code restores. `in_return_slot` is the word at [`Self::next_return_slot`].
    pub fn state_to_go_back_to(&self, in_return_slot: u64) -> [u64; SAVED_WORDS] {
        let r = &self.0;
        [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9, r.rsp, r.rip, in_return_slot]
    }

    /// Sends the thread to `enter`, with the call's description on top of its stack.
    pub fn entering_finisher(&self, entry: Address, call: Address) -> Self {
        Self(libc::user_regs_struct { rcx: call.0, rsp: call.0, ..self.at(entry).0 })
    }

    /// Sends the thread to `enter_after_stop`. The kernel then restarts what it takes for the interrupted call, unless a
    /// signal handler runs first.
    pub fn entering_finisher_after_stop(&self, entry: Address, call: Address) -> Self {
        let rax = RESTART_UNLESS_HANDLED as u64;
        Self(libc::user_regs_struct { rip: entry.0, rcx: call.0, rsp: call.0, rax, ..self.0 })
    }

    /// Sends the thread to `enter_as_if_called`. The [`Self::words_of_call`] must have been written.
    pub fn entering_finisher_as_if_called(&self, entry: Address, call: Address) -> Self {
        Self(libc::user_regs_struct { rcx: call.0, rsp: self.next_return_slot().0, ..self.at(entry).0 })
    }

    /// Sends a thread that stands at `after_own_call` to `own_call_after_stop`.
    pub fn after_cut_in_finisher(&self, entry: Address) -> Self {
        Self(libc::user_regs_struct { rip: entry.0, rcx: self.0.rax, rax: RESTART_UNLESS_HANDLED as u64, ..self.0 })
    }
}
