//! Searches x86-64 machine code for the instructions that refer to an address.

use super::code::instructions;
use crate::arch::ElfAddress;
use iced_x86::Mnemonic;

pub use crate::arch::call_target::{CodeReference, CodeReferenceKind};

/// Tries every byte as the start of an instruction, which is many times faster than decoding. A few results are
/// therefore no instructions, but these hardly ever refer to an address that the caller looks for.
pub fn references(code: &[u8], start: ElfAddress) -> impl Iterator<Item = CodeReference> {
    code.array_windows::<7>().enumerate().filter_map(move |(index, bytes)| {
        let (kind, opcode_length) = match bytes {
            [0x48 | 0x4c, 0x8d, mode, ..] if mode & 0xc7 == 0x05 => (CodeReferenceKind::TakesAddress, 3),
            [0xe8, ..] => (CodeReferenceKind::Call, 1),
            [0xe9, ..] => (CodeReferenceKind::Jump, 1),
            [0x0f, 0x80..=0x8f, ..] => (CodeReferenceKind::Jump, 2),
            _ => return None,
        };
        let (from, distance) = (start.offset(index as i64), i32::from_le_bytes(*bytes[opcode_length..].first_chunk()?));
        Some(CodeReference { kind, from, to: from.offset(opcode_length as i64 + 4 + i64::from(distance)) })
    })
}

/// The global variables that a function reads, writes or takes the address of.
pub fn variables_used_by(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    let uses = instructions(function, start).filter(|i| i.is_ip_rel_memory_operand());
    uses.map(|i| ElfAddress(i.ip_rel_memory_address()))
}

pub fn functions_called_by(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    instructions(function, start).filter(|i| i.is_call_near()).map(|i| ElfAddress(i.near_branch_target()))
}

/// The first global variable of 64 bits to which a function adds in place.
pub fn counter_raised_by(function: &[u8], start: ElfAddress) -> Option<ElfAddress> {
    let raises = instructions(function, start).find(|i| {
        matches!(i.mnemonic(), Mnemonic::Add | Mnemonic::Inc)
            && i.is_ip_rel_memory_operand()
            && i.op0_kind() == iced_x86::OpKind::Memory
            && i.memory_size().size() == 8
    });
    raises.map(|i| ElfAddress(i.ip_rel_memory_address()))
}
