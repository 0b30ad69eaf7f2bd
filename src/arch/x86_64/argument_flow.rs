//! What each instruction does to the registers that can hold a function's arguments.

use super::registers::CALLEE_SAVED;
use crate::arch::ElfAddress;
use crate::arch::held_arguments::{CallingConvention, RegisterWrites};
use gimli::X86_64;
use iced_x86::{Code, Instruction, InstructionInfoFactory, OpAccess, Register};

pub use crate::arch::held_arguments::ArgumentHeldByRegister;

static CONVENTION: CallingConvention = CallingConvention {
    arguments: &[X86_64::RDI, X86_64::RSI, X86_64::RDX, X86_64::RCX, X86_64::R8, X86_64::R9],
    callee_saved: &CALLEE_SAVED,
};
/// The general registers, in the order of their DWARF numbers.
const REGISTERS: [Register; 16] = {
    use Register::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

pub fn arguments_at_call(
    function: &[u8],
    start: ElfAddress,
    return_address: ElfAddress,
) -> Option<ArgumentHeldByRegister> {
    let mut info = InstructionInfoFactory::new();
    CONVENTION.arguments_at_call((function, start), return_address, |instruction: &Instruction| {
        let number_of = |register: Register| REGISTERS.iter().position(|&full| full == register.full_register());
        let is_move = matches!(instruction.code(), Code::Mov_r64_rm64 | Code::Mov_rm64_r64);
        let used = info.info(instruction).used_registers().iter();
        let written = used.filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead));
        RegisterWrites {
            changed: written.filter_map(|used| number_of(used.register())).fold(0, |all, number| all | 1 << number),
            source: number_of(instruction.op1_register()).filter(|_| is_move).map(|it| gimli::Register(it as u16)),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// mov %rdi,%r13
    const SAVE: &[u8] = &[0x49, 0x89, 0xfd];
    /// xor %r13d,%r13d
    const OVERWRITE: &[u8] = &[0x45, 0x31, 0xed];
    /// call *%rax
    const CALL: &[u8] = &[0xff, 0xd0];
    const RETURN: &[u8] = &[0xc3];

    /// Asks about a call that lies between the two pieces of code.
    fn at_call(before: &[&[u8]], after: &[&[u8]]) -> Option<ArgumentHeldByRegister> {
        let head = [&before.concat(), CALL].concat();
        let return_address = ElfAddress(0x100 + head.len() as u64);
        arguments_at_call(&[head, after.concat()].concat(), ElfAddress(0x100), return_address)
    }

    fn first_argument(before: &[&[u8]], after: &[&[u8]]) -> Option<gimli::Register> {
        at_call(before, after)?.saved_in(0)
    }

    #[test]
    fn only_a_callee_saved_register_outlasts_a_call() {
        let registers = at_call(&[SAVE, CALL], &[RETURN]).unwrap();
        assert_eq!((registers.saved_in(0), registers.passed_on_as(0)), (Some(X86_64::R13), None));
        assert_eq!(first_argument(&[CALL, SAVE], &[RETURN]), None);
    }

    #[test]
    fn an_argument_can_be_passed_on_at_another_position() {
        // mov %rdi,%rsi; xor %edi,%edi
        let registers = at_call(&[&[0x48, 0x89, 0xfe, 0x31, 0xff]], &[RETURN]).unwrap();
        assert_eq!([0, 1, 2].map(|argument| registers.passed_on_as(argument)), [Some(1), None, Some(2)]);
    }

    #[test]
    fn half_of_an_argument_or_what_it_points_to_is_not_the_argument() {
        // mov %edi,%r13d
        assert_eq!(first_argument(&[&[0x41, 0x89, 0xfd]], &[RETURN]), None);
        // mov (%rdi),%r13
        assert_eq!(first_argument(&[&[0x4c, 0x8b, 0x2f]], &[RETURN]), None);
    }

    #[test]
    fn a_write_on_any_path_to_the_call_loses_the_argument() {
        // je over
        assert_eq!(first_argument(&[SAVE, &[0x74, 3], OVERWRITE], &[RETURN]), None);
        assert_eq!(first_argument(&[SAVE, &[0x74, 4], OVERWRITE, RETURN], &[RETURN]), Some(X86_64::R13));
        // jne back to the call
        assert_eq!(first_argument(&[SAVE], &[OVERWRITE, &[0x75, 0xf9], RETURN]), None);
    }

    #[test]
    fn a_jump_that_cannot_be_followed_gives_no_answer() {
        // jmp *%rax
        assert_eq!(at_call(&[SAVE], &[&[0xff, 0xe0]]), None);
        // jne beyond the function's end
        assert_eq!(at_call(&[SAVE], &[&[0x75, 0x40], RETURN]), None);
    }
}
