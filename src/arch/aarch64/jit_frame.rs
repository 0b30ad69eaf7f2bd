//! Finds the caller of a JIT-compiled function, which has no unwind tables but whose start and length are known.

use super::frame_size::{StackFrameSize, frame_size};
use super::instruction::{Access, FRAME_POINTER, LINK, Operation, SP, instructions};
use super::registers::{UnwindRegisters, WORD, without_signature};
use crate::arch::{Address, ElfAddress};
use gimli::AArch64;

/// The layout of a JIT-compiled function's stack frame at one of its instructions.
#[derive(Clone, Copy, Debug)]
pub struct JitFrameLayout {
    size: StackFrameSize,
    /// The function has stored its caller's frame pointer and its return address this many bytes below the caller's stack.
    frame_record: Option<i64>,
    /// No instruction of the function changes x30.
    is_leaf: bool,
}

impl JitFrameLayout {
    /// Works out the layout at the instruction that begins `offset` bytes into `function`.
    pub fn of(function: &[u8], offset: u64) -> Self {
        let size_at = |offset| frame_size(function, ElfAddress(0), ElfAddress(offset));
        let mut earlier = instructions(function, 0).take_while(|instruction| instruction.address < offset);
        let frame_record = earlier.find_map(|instruction| match instruction.operation() {
            Operation::Access(Access {
                base: SP,
                offset,
                is_load: false,
                registers: [Some(FRAME_POINTER), Some(LINK)],
                ..
            }) => Some(size_at(instruction.address).minimum() - offset),
            _ => None,
        });
        let is_leaf = instructions(function, 0).all(|instruction| instruction.changed_registers() >> LINK & 1 == 0);
        Self { size: size_at(offset), frame_record, is_leaf }
    }

    /// Returns the caller's registers. The frame pointer is the only callee-saved register that is recovered.
    pub fn caller(
        self,
        registers: &UnwindRegisters,
        mut read_word: impl FnMut(Address) -> Option<u64>,
    ) -> Option<UnwindRegisters> {
        let StackFrameSize::Exactly(size) = self.size else { return None };
        let sp = registers.sp().offset(size);
        let (frame_pointer, return_address) = match self.frame_record.filter(|&depth| depth <= size) {
            Some(depth) => (read_word(sp.offset(-depth)), read_word(sp.offset(WORD - depth))),
            None if size == 0 || self.is_leaf => {
                (registers.get(AArch64::X29).filter(|_| size == 0), registers.get(AArch64::X30))
            }
            None => return None,
        };
        let mut caller = UnwindRegisters::at(without_signature(return_address?), sp);
        caller.set(AArch64::X29, frame_pointer);
        Some(caller)
    }
}

#[cfg(test)]
mod tests {
    use super::super::instruction::assembled;
    use super::*;

    #[test]
    fn the_return_address_is_in_the_frame_record_only_while_there_is_one() {
        let code = assembled!("stp x29, x30, [sp, #-16]!", "mov x29, sp", "blr x3", "ldp x29, x30, [sp], #16", "ret");
        // Each word of the stack holds its own address.
        let caller = |offset| {
            let registers = UnwindRegisters::at(Address(0), Address(0x1000));
            JitFrameLayout::of(code, offset).caller(&registers, |at| Some(at.0)).map(|it| (it.pc().0, it.sp().0))
        };
        assert_eq!([0, 12, 16].map(caller), [None, Some((0x1008, 0x1010)), None]);
    }
}
