//! Finds the caller of a JIT-compiled function, which has no unwind tables but whose start and length are known.

use super::code::instructions;
use super::frame_size::{StackFrameSize, frame_size};
use super::registers::{PROGRAM_COUNTER, STACK_POINTER, UnwindRegisters, WORD};
use crate::arch::{Address, ElfAddress};
use gimli::X86_64;
use iced_x86::{Mnemonic, Register};

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
/// `push %rbp`, and the two encodings of `mov %rsp,%rbp`.
const FRAME_POINTER_PROLOGUES: [[u8; 4]; 2] = [[0x55, 0x48, 0x89, 0xe5], [0x55, 0x48, 0x8b, 0xec]];

/// What a function has done to its caller's RBP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FramePointerState {
    Untouched,
    /// The function has saved its caller's RBP just below the return address, and RBP points to that slot.
    Linked,
    Unknown,
}

/// The layout of a JIT-compiled function's stack frame at one of its instructions.
#[derive(Clone, Copy, Debug)]
pub struct JitFrameLayout {
    size: StackFrameSize,
    frame_pointer: FramePointerState,
}

impl JitFrameLayout {
    /// Works out the layout at the instruction that begins `offset` bytes into `function`.
    pub fn of(function: &[u8], offset: u64) -> Self {
        let size = frame_size(function, ElfAddress(0), ElfAddress(offset));
        let body = function.strip_prefix(&ENDBR64).unwrap_or(function);
        let prologue_end = (function.len() - body.len() + FRAME_POINTER_PROLOGUES[0].len()) as u64;
        let is_at_exit = || {
            let next = instructions(function.get(offset as usize..).unwrap_or_default(), ElfAddress(0)).next();
            next.is_none_or(|next| matches!(next.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp))
        };
        let uses_rbp = |instruction: iced_x86::Instruction| {
            (0..instruction.op_count()).any(|index| instruction.op_register(index).full_register() == Register::RBP)
        };
        let frame_pointer = match FRAME_POINTER_PROLOGUES.iter().any(|prologue| body.starts_with(prologue)) {
            _ if size == StackFrameSize::Exactly(0) => FramePointerState::Untouched,
            true if offset >= prologue_end && (size.minimum() > 0 || !is_at_exit()) => FramePointerState::Linked,
            false if !instructions(function, ElfAddress(0)).any(uses_rbp) => FramePointerState::Untouched,
            _ => FramePointerState::Unknown,
        };
        Self { size, frame_pointer }
    }

    /// Returns the caller's registers. RBP is the only callee-saved register that is recovered.
    pub fn caller(
        self,
        registers: &UnwindRegisters,
        mut read_word: impl FnMut(Address) -> Option<u64>,
    ) -> Option<UnwindRegisters> {
        let rbp = registers.get(X86_64::RBP);
        let return_address_slot = match (self.size, self.frame_pointer) {
            (StackFrameSize::Exactly(size), _) => registers.sp().offset(size),
            (_, FramePointerState::Linked) => Address(rbp?).offset(WORD),
            _ => return None,
        };
        let callers_rbp = match self.frame_pointer {
            FramePointerState::Untouched => rbp,
            FramePointerState::Linked => read_word(return_address_slot.offset(-WORD)),
            FramePointerState::Unknown => None,
        };
        let mut caller = UnwindRegisters::default();
        caller.set(X86_64::RBP, callers_rbp);
        caller.set(PROGRAM_COUNTER, Some(read_word(return_address_slot)?));
        caller.set(STACK_POINTER, Some(return_address_slot.offset(WORD).0));
        (return_address_slot >= registers.sp()).then_some(caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unwinds one frame on a stack in which each word holds its own address.
    fn caller(function: &[u8], offset: u64, rbp: Option<u64>) -> Option<(u64, Option<u64>)> {
        let mut registers = UnwindRegisters::at(Address(0), Address(0x1000));
        registers.set(X86_64::RBP, rbp);
        let caller = JitFrameLayout::of(function, offset).caller(&registers, |at| Some(at.0))?;
        Some((caller.pc().0, caller.get(X86_64::RBP)))
    }

    #[test]
    fn a_trampoline_keeps_its_callers_frame_pointer() {
        // sub $8,%rsp; call *%rcx; add $8,%rsp; ret
        let code = [0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3];
        assert_eq!(caller(&code, 6, Some(7)), Some((0x1008, Some(7))));
        assert_eq!(caller(&code, 0, None), Some((0x1000, None)));
    }

    #[test]
    fn a_frame_of_unknown_size_needs_its_frame_pointer() {
        // push %rbp; mov %rsp,%rbp; sub %rax,%rsp; nop; leave; ret
        let code = [0x55, 0x48, 0x89, 0xe5, 0x48, 0x29, 0xc4, 0x90, 0xc9, 0xc3];
        assert_eq!(caller(&code, 7, Some(0x2000)), Some((0x2008, Some(0x2000))));
        assert_eq!(caller(&code, 7, None), None);
        // After `leave`, RBP belongs to the caller again.
        assert_eq!(caller(&code, 9, Some(0x2000)), None);
    }
}
