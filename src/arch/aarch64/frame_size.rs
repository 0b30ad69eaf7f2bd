//! What each instruction does to the stack pointer.

use super::instruction::{Access, Instruction, Operation, SP};
use crate::arch::ElfAddress;
use crate::arch::stack_size::size_at;

pub use crate::arch::stack_size::StackFrameSize;

pub fn frame_size(function: &[u8], start: ElfAddress, at: ElfAddress) -> StackFrameSize {
    size_at(function, start, at, after)
}

fn after(size: StackFrameSize, instruction: &Instruction) -> StackFrameSize {
    let is = |mask, value| instruction.matches(mask, value);
    match instruction.operation() {
        Operation::Add { to: SP, from: SP, value } | Operation::Access(Access { base: SP, step: value, .. }) => {
            size.grown(-value)
        }
        // `sub sp, sp, REGISTER`
        _ if is(0xffe0_03ff, 0xcb20_03ff) => StackFrameSize::AtLeast(size.minimum()),
        Operation::Add { to: SP, .. } => StackFrameSize::AtLeast(0),
        // Any other sum of registers, `and`, or `addvl`, with the stack pointer as the result.
        _ if is(0xbfe0_001f, 0x8b20_001f) || is(0xff80_001f, 0x9200_001f) || is(0xffa0_f81f, 0x0420_501f) => {
            StackFrameSize::AtLeast(0)
        }
        _ => size,
    }
}

#[cfg(test)]
mod tests {
    use super::super::instruction::assembled;
    use super::*;

    #[test]
    fn an_early_return_does_not_count_and_alloca_leaves_a_lower_bound() {
        let code = assembled!(
            "stp x29, x30, [sp, #-32]!",
            "sub sp, sp, #64",
            "cbz x0, 1f",
            "add sp, sp, #64",
            "ldp x29, x30, [sp], #32",
            "ret",
            "1: sub sp, sp, x1",
            "nop",
        );
        let sizes = [24, 28].map(|offset| frame_size(code, ElfAddress(0), ElfAddress(offset)));
        assert_eq!(sizes, [StackFrameSize::Exactly(96), StackFrameSize::AtLeast(96)]);
    }
}
