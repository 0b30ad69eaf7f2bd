//! Finds the places at which a C library or a static program makes system calls. That needs no symbols, and sees the
//! library's internal calls too.

use super::super::injection::SYSCALL;
use super::jump::{JUMP_LENGTH, JumpSite};
use crate::arch::patch_types::SyscallSite;
use crate::arch::syscall_kinds::Syscall;
use crate::arch::{Address, ElfAddress};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

/// Decoding starts this many bytes before a call, and ends as many after it. It falls into step within a few instructions.
const SURROUNDINGS: usize = 400;
/// A patch begins at most this many instructions before the call.
const MOST_DISPLACED: usize = 8;

impl SyscallSite {
    pub fn jump_at(&self, start: Address) -> JumpSite {
        JumpSite::new(start, JUMP_LENGTH, &self.leading_code)
    }

    /// The address at which the thread stands after the call.
    pub fn end_at(&self, start: Address) -> Address {
        start.offset((self.leading_code.len() + SYSCALL.len()) as i64)
    }

    pub(super) fn displaced_at(&self, start: Address) -> Vec<Instruction> {
        Decoder::with_ip(64, &self.leading_code, start.0, DecoderOptions::NONE).into_iter().collect()
    }
}

/// `code` is a module's section of instructions.
pub fn syscall_sites(code: &[u8], address: ElfAddress) -> impl Iterator<Item = SyscallSite> {
    memchr::memmem::find_iter(code, &SYSCALL).filter_map(move |offset| {
        let from = offset.saturating_sub(SURROUNDINGS);
        let around = &code[from..code.len().min(offset + SURROUNDINGS)];
        let decoder = Decoder::with_ip(64, around, address.0 + from as u64, DecoderOptions::NONE);
        let instructions: Vec<_> = decoder.into_iter().collect();
        let index = instructions.iter().position(|instruction| instruction.ip() == address.0 + offset as u64)?;
        let start = start_of_patch(&instructions, index)?;
        let source = number_before(&instructions, index);
        let (number, is_number_certain) = match source {
            NumberSource::Constant { number, is_certain } => (Syscall::from_number(number), is_certain),
            NumberSource::Register(_) => (None, false),
        };
        // That function's first argument is the thread's flag of cancellation, and its second is the number.
        let is_shared_cancellation_point = matches!(source, NumberSource::Register(Register::RSI))
            && instructions.get(index + 1).is_some_and(|next| next.flow_control() == FlowControl::Return);
        let leading_code = code[(start - address.0) as usize..offset].into();
        Some(SyscallSite {
            start: ElfAddress(start),
            leading_code,
            number,
            is_number_certain,
            is_shared_cancellation_point,
        })
    })
}

/// Only these are moved. Tables among hand-written code can hold the bytes of a `syscall`, but hardly after such as these.
fn prepares_call(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let has_register = |operand| instruction.op_kind(operand) == OpKind::Register;
    let is_stored_on_stack = matches!(instruction.memory_base(), Register::RSP | Register::RBP);
    match instruction.mnemonic() {
        Mov | Movsxd | Movzx | Lea => has_register(0) || is_stored_on_stack,
        Xor => has_register(0) && has_register(1),
        _ => false,
    }
}

fn is_branch_target(instructions: &[Instruction], instruction: &Instruction) -> bool {
    instructions.iter().any(|branch| branch.near_branch_target() == instruction.ip())
}

/// The instructions that lead straight to the call, the nearest first.
fn leading_run(instructions: &[Instruction], call: usize) -> impl Iterator<Item = &Instruction> {
    let pairs = instructions[..=call].array_windows().rev().take(MOST_DISPLACED);
    pairs
        .take_while(move |[before, next]| prepares_call(before) && !is_branch_target(instructions, next))
        .map(|[before, _]| before)
}

/// One long instruction is preferred, since no jump from far away can land inside it.
fn start_of_patch(instructions: &[Instruction], call: usize) -> Option<u64> {
    let run = || leading_run(instructions, call);
    let has_room = |instruction: &&Instruction| instructions[call].ip() - instruction.ip() >= JUMP_LENGTH as u64;
    let start = run().find(|instruction| instruction.len() >= JUMP_LENGTH).or_else(|| run().find(has_room))?;
    Some(start.ip())
}

#[derive(Clone, Copy)]
enum NumberSource {
    Constant { number: i64, is_certain: bool },
    Register(Register),
}

fn number_before(instructions: &[Instruction], call: usize) -> NumberSource {
    let mut register = Register::RAX;
    for instruction in instructions[..call].iter().rev() {
        if matches!(instruction.flow_control(), FlowControl::Return | FlowControl::Interrupt | FlowControl::Exception) {
            break;
        }
        if !prepares_call(instruction) || instruction.op0_register().full_register() != register {
            continue;
        }
        let number = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Xor, _) => 0,
            (Mnemonic::Mov, OpKind::Immediate32 | OpKind::Immediate32to64) => instruction.immediate(1) as i64,
            (Mnemonic::Mov | Mnemonic::Movsxd, OpKind::Register) => {
                register = instruction.op1_register().full_register();
                continue;
            }
            _ => break,
        };
        let is_certain = leading_run(instructions, call).any(|leading| leading.ip() == instruction.ip());
        return NumberSource::Constant { number, is_certain };
    }
    NumberSource::Register(register)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The start and the number of each site.
    fn sites(code: &[u8]) -> Vec<(u64, Option<i64>)> {
        let found = syscall_sites(code, ElfAddress(0x1000));
        found.map(|site| (site.start.0 - 0x1000, site.number.map(Syscall::number))).collect()
    }

    #[test]
    fn finds_calls_with_a_fixed_a_hoisted_and_a_given_number() {
        // mov eax, 59; syscall
        assert_eq!(sites(&[0xb8, 59, 0, 0, 0, 0x0f, 0x05]), [(0, Some(59))]);
        // mov ebx, 20; again: mov rax, rbx; mov rsi, rbp; syscall; jmp again
        let hoisted = [0xbb, 20, 0, 0, 0, 0x48, 0x89, 0xd8, 0x48, 0x89, 0xee, 0x0f, 0x05, 0xeb, 0xf6];
        assert_eq!(sites(&hoisted), [(5, Some(20))]);
        // ret; mov rax, rdi; mov r9, [rsp + 8]; syscall
        assert_eq!(sites(&[0xc3, 0x48, 0x89, 0xf8, 0x4c, 0x8b, 0x4c, 0x24, 8, 0x0f, 0x05]), [(4, None)]);
    }

    #[test]
    fn the_place_of_all_calls_that_can_be_cancelled_is_told_from_the_function_syscall() {
        // ret; mov rax, REGISTER; mov r9, [rsp + 24]; syscall; ret
        let is_shared = |register| {
            let code = [0xc3, 0x48, 0x89, register, 0x4c, 0x8b, 0x4c, 0x24, 24, 0x0f, 0x05, 0xc3];
            syscall_sites(&code, ElfAddress(0x1000)).next().unwrap().is_shared_cancellation_point
        };
        let (from_rsi, from_rdi) = (0xf0, 0xf8);
        assert!(is_shared(from_rsi) && !is_shared(from_rdi));
    }

    #[test]
    fn the_same_bytes_in_a_constant_or_a_table_are_no_call() {
        // mov ecx, 1; mov eax, 0x50f
        assert_eq!(sites(&[0xb9, 1, 0, 0, 0, 0xb8, 0x0f, 0x05, 0, 0]), []);
        assert_eq!(sites(&[0, 13, 10, 7, 4, 1, 14, 11, 8, 2, 0x0f, 0x05, 12, 9, 6, 3]), []);
    }
}
