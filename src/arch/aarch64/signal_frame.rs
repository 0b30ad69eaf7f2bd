//! What the kernel puts on the stack when it calls a signal handler.

use super::instruction::{LENGTH, assembled};
use super::registers::{PERF_REGISTER_COUNT, UserRegisters};
use crate::arch::{Address, ElfAddress, SignalNumber};

/// The index of the first register in a frame, after the `siginfo_t` and the start of the `ucontext_t`.
const FIRST_REGISTER: usize = 39;
/// The bytes of a frame and of the frame record above it, unless the vectors are longer than 96 bytes.
const USUAL_SIZE: i64 = 4704;

/// Whether this is the code to which a signal handler returns. It is in the vDSO, and has no CFI.
pub fn is_bare_signal_return<'c>(code_at: impl Fn(ElfAddress) -> &'c [u8], pc: ElfAddress) -> bool {
    [pc, pc.offset(-LENGTH)].into_iter().any(|start| code_at(start).starts_with(assembled!("mov x8, #139", "svc #0")))
}

#[derive(Clone, Copy)]
pub struct SignalFrame {
    /// It is right only for a handler with SA_SIGINFO.
    pub signal: SignalNumber,
    pub interrupted: UserRegisters,
}

impl SignalFrame {
    /// The words up to the end of the general registers and the processor state.
    pub const WORDS: usize = FIRST_REGISTER + PERF_REGISTER_COUNT + 1;

    /// `words` begin at the stack pointer to which the handler returns. `None` if they are no signal frame.
    pub fn parse(words: &[u64; Self::WORDS]) -> Option<Self> {
        const PRIVILEGE_AND_WIDTH: u64 = 0x1f;
        let state = words[Self::WORDS - 1];
        let interrupted = UserRegisters { state, ..UserRegisters::from_perf(*words[FIRST_REGISTER..].first_chunk()?) };
        (state & PRIVILEGE_AND_WIDTH == 0).then_some(Self { signal: SignalNumber(words[0] as i32), interrupted })
    }

    /// Where the frame of a signal would be that interrupts this thread and is handled on its own stack.
    pub fn place_below(registers: &UserRegisters) -> Address {
        Address(registers.sp().0 & !15).offset(-USUAL_SIZE)
    }

    /// Whether a return from this frame gives these registers.
    pub fn restores(&self, registers: &UserRegisters) -> bool {
        self.interrupted.general == registers.general
    }
}
