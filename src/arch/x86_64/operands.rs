//! Works out which memory addresses an instruction touches.

use super::code::instructions;
use super::registers::UserRegisters;
use crate::arch::{Address, ElfAddress};
use iced_x86::{InstructionInfoFactory, Register};

pub use crate::recording::LONGEST_INSTRUCTION;

/// Whether the first instruction of `code` has a `rep` prefix, and so can be interrupted half done.
pub fn has_rep_prefix(code: &[u8]) -> bool {
    instructions(code, ElfAddress(0)).next().is_none_or(|first| first.has_rep_prefix() || first.has_repne_prefix())
}

/// Returns the addresses that the first instruction of `code` reads or writes. The addresses of a gather instruction
/// are left out.
pub fn addresses_touched_by(code: &[u8], registers: &UserRegisters) -> Vec<Address> {
    let r = &registers.0;
    let general =
        [r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15];
    let value_of = |register: Register, _, _| match register {
        Register::FS => Some(r.fs_base),
        Register::GS => Some(r.gs_base),
        _ if register.is_segment_register() => Some(0),
        _ => register.is_gpr().then(|| general[register.full_register().number()]),
    };
    let Some(instruction) = instructions(code, ElfAddress(r.rip)).next() else { return Vec::new() };
    let mut factory = InstructionInfoFactory::new();
    factory
        .info(&instruction)
        .used_memory()
        .iter()
        .filter_map(|memory| memory.virtual_address(0, value_of))
        .map(Address)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn works_out_indexed_and_string_operands() {
        let mut registers = UserRegisters::from_bytes([0; UserRegisters::SIZE]);
        (registers.0.rdi, registers.0.rsi, registers.0.rax) = (0x1000, 0x2000, 3);
        // mov %ecx,0x8(%rdi,%rax,4)
        assert_eq!(addresses_touched_by(&[0x89, 0x4c, 0x87, 0x08], &registers), [Address(0x1014)]);
        // rep movsb
        assert_eq!(addresses_touched_by(&[0xf3, 0xa4], &registers), [Address(0x1000), Address(0x2000)]);
    }
}
