//! Works out from a function's machine code which registers still hold the function's arguments when it makes a call.

use super::code::instructions;
use super::registers::CALLEE_SAVED;
use crate::arch::ElfAddress;
use gimli::X86_64;
use iced_x86::{Code, FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register};
use rustc_hash::FxHashMap;

/// The registers that pass the first integer and pointer arguments.
const ARGUMENTS: [gimli::Register; 6] = [X86_64::RDI, X86_64::RSI, X86_64::RDX, X86_64::RCX, X86_64::R8, X86_64::R9];
/// The general registers, in the order of their DWARF numbers.
const REGISTERS: [Register; 16] = {
    use Register::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

/// For each register, the position of the argument that it is certain to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArgumentHeldByRegister([Option<u8>; REGISTERS.len()]);

impl ArgumentHeldByRegister {
    /// Returns the position at which the call passes this argument on to its callee.
    pub fn passed_on_as(&self, argument: u8) -> Option<u8> {
        ARGUMENTS.iter().position(|&register| self.holds(register, argument)).map(|position| position as u8)
    }

    /// Returns a callee-saved register that holds the argument. CFI recovers such a register during the call.
    pub fn saved_in(&self, argument: u8) -> Option<gimli::Register> {
        CALLEE_SAVED.into_iter().find(|&register| self.holds(register, argument))
    }

    fn holds(&self, register: gimli::Register, argument: u8) -> bool {
        self.0[usize::from(register.0)] == Some(argument)
    }

    fn from_fn(mut argument_in: impl FnMut(gimli::Register) -> Option<u8>) -> Self {
        Self(std::array::from_fn(|number| argument_in(gimli::Register(number as u16))))
    }

    fn at_entry() -> Self {
        Self::from_fn(|register| ARGUMENTS.iter().position(|&other| other == register).map(|position| position as u8))
    }

    fn filtered(self, keep: impl Fn(gimli::Register, u8) -> bool) -> Self {
        Self::from_fn(|register| self.0[usize::from(register.0)].filter(|&argument| keep(register, argument)))
    }

    fn after(mut self, instruction: &Instruction, info: &mut InstructionInfoFactory) -> Self {
        if is_call(instruction) {
            return self.filtered(|register, _| CALLEE_SAVED.contains(&register));
        }
        let number_of = |register: Register| REGISTERS.iter().position(|&full| full == register.full_register());
        let is_move = matches!(instruction.code(), Code::Mov_r64_rm64 | Code::Mov_rm64_r64);
        let moved = number_of(instruction.op1_register()).filter(|_| is_move).and_then(|source| self.0[source]);
        for used in info.info(instruction).used_registers() {
            let is_written = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            if let Some(number) = number_of(used.register()).filter(|_| is_written) {
                self.0[number] = moved;
            }
        }
        self
    }
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
}

/// Follows every path from the function's first instruction to the call that returns to `return_address`. A register
/// holds an argument only if it does on all of them. Returns `None` if there is no such call, or if the function jumps
/// to a place that its code does not show, from where it might come back with other values.
pub fn arguments_at_call(
    function: &[u8],
    start: ElfAddress,
    return_address: ElfAddress,
) -> Option<ArgumentHeldByRegister> {
    let mut known = FxHashMap::<u64, ArgumentHeldByRegister>::default();
    let mut paths = vec![(start.0, ArgumentHeldByRegister::at_entry())];
    let (mut info, mut at_call) = (InstructionInfoFactory::new(), None);
    while let Some((from, mut registers)) = paths.pop() {
        let code = function.get(from.checked_sub(start.0)? as usize..).filter(|code| !code.is_empty())?;
        for instruction in instructions(code, ElfAddress(from)) {
            if let Some(&earlier) = known.get(&instruction.ip()) {
                registers = registers.filtered(|register, argument| earlier.holds(register, argument));
                if registers == earlier {
                    break;
                }
            }
            known.insert(instruction.ip(), registers);
            if is_call(&instruction) && instruction.next_ip() == return_address.0 {
                at_call = Some(registers);
            }
            registers = registers.after(&instruction, &mut info);
            match instruction.flow_control() {
                FlowControl::ConditionalBranch => paths.push((instruction.near_branch_target(), registers)),
                FlowControl::UnconditionalBranch => {
                    paths.push((instruction.near_branch_target(), registers));
                    break;
                }
                FlowControl::IndirectBranch => return None,
                FlowControl::Return | FlowControl::Exception => break,
                _ => {}
            }
        }
    }
    at_call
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
