//! What the kernel puts on the stack when it calls a signal handler.

use super::registers::UserRegisters;
use crate::arch::{ElfAddress, SignalNumber};

/// Whether this is the code to which a signal handler returns, and it has no CFI. The C library gives it CFI on this processor.
pub fn is_bare_signal_return<'c>(_code_at: impl Fn(ElfAddress) -> &'c [u8], _pc: ElfAddress) -> bool {
    false
}

#[derive(Clone, Copy)]
pub struct SignalFrame {
    /// It is right only for a handler with SA_SIGINFO.
    pub signal: SignalNumber,
    pub interrupted: UserRegisters,
}

impl SignalFrame {
    /// The words of the kernel's `struct ucontext`, and the first of the `siginfo_t` after it.
    pub const WORDS: usize = 39;

    /// `words` begin at the stack pointer to which the handler returns. `None` if they are no signal frame.
    pub fn parse(words: &[u64; Self::WORDS]) -> Option<Self> {
        const FIRST_REGISTER: usize = 5;
        let UserRegisters(mut r) = UserRegisters::from_bytes([0; _]);
        [
            r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi, r.rsi, r.rbp, r.rbx, r.rdx, r.rax, r.rcx,
            r.rsp, r.rip, r.eflags, r.cs,
        ] = *words[FIRST_REGISTER..].first_chunk()?;
        // Three more selectors share the word.
        r.cs &= 0xffff;
        r.orig_rax = u64::MAX;
        let frame = Self { signal: SignalNumber(words[Self::WORDS - 1] as i32), interrupted: UserRegisters(r) };
        frame.interrupted.is_64_bit().then_some(frame)
    }
}
