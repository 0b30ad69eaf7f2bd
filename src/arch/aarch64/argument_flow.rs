//! What each instruction does to the registers that can hold a function's arguments.

use super::instruction::{Instruction, Operation};
use super::registers::CALLEE_SAVED;
use crate::arch::ElfAddress;
use crate::arch::held_arguments::{CallingConvention, RegisterWrites};
use gimli::{AArch64 as R, Register};

pub use crate::arch::held_arguments::ArgumentHeldByRegister;

static CONVENTION: CallingConvention = CallingConvention {
    arguments: &[R::X0, R::X1, R::X2, R::X3, R::X4, R::X5, R::X6, R::X7],
    callee_saved: &CALLEE_SAVED,
};

pub fn arguments_at_call(
    function: &[u8],
    start: ElfAddress,
    return_address: ElfAddress,
) -> Option<ArgumentHeldByRegister> {
    CONVENTION.arguments_at_call((function, start), return_address, |instruction: &Instruction| RegisterWrites {
        changed: instruction.changed_registers(),
        source: match instruction.operation() {
            Operation::Move { from, is_whole: true, .. } => Some(Register(from as u16)),
            _ => None,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::super::instruction::assembled;
    use super::*;

    #[test]
    fn only_a_whole_copy_that_nothing_overwrites_holds_an_argument() {
        let code = assembled!("mov x19, x0", "mov w20, w1", "mov x21, x2", "ldp x3, x21, [x4]", "blr x9", "ret");
        let registers = arguments_at_call(code, ElfAddress(0), ElfAddress(20)).unwrap();
        assert_eq!([0, 1, 2].map(|argument| registers.saved_in(argument)), [Some(R::X19), None, None]);
        assert_eq!([2, 3].map(|argument| registers.passed_on_as(argument)), [Some(2), None]);
    }
}
