//! Decodes the calls and jumps in Arm's machine code.

use super::instruction::{Access, Instruction, LENGTH, Operation, instructions};
use crate::arch::ElfAddress;
use crate::arch::flow::{self, DecodedInstruction, Flow};

pub use crate::arch::call_target::CallInstructionTarget;

pub const LONGEST_CALL: usize = LENGTH as usize;
/// With a landing pad and a check of the target's signature.
const INSTRUCTIONS_OF_PLT_ENTRY: i64 = 6;

/// Returns the target of the call instruction with which `code` ends. `end` is the address just after `code`.
pub fn call_ending_at(code: &[u8], end: ElfAddress) -> Option<CallInstructionTarget> {
    let bytes = code.last_chunk().filter(|_| end.0.is_multiple_of(LENGTH as u64))?;
    let last = Instruction { address: end.offset(-LENGTH).0, bits: u32::from_le_bytes(*bytes) };
    match last.operation() {
        Operation::Call(target) => Some(CallInstructionTarget::Direct(ElfAddress(target))),
        Operation::ComputedCall => Some(CallInstructionTarget::Computed),
        _ => None,
    }
}

/// Returns the GOT slot through which `code` jumps, if `code` is a PLT entry.
pub fn plt_slot(code: &[u8], start: ElfAddress) -> Option<ElfAddress> {
    let mut operations = instructions(code, start.0).skip_while(|it| it.is_landing_pad()).map(Instruction::operation);
    match (operations.next()?, operations.next()?) {
        (
            Operation::Address { to: 16, value, is_page: true },
            Operation::Access(Access { base: 16, offset, is_load: true, registers: [Some(17), None], .. }),
        ) => Some(ElfAddress(value).offset(offset)),
        _ => None,
    }
}

/// Whether the thread is in a PLT entry. Linkers give those no CFI.
pub fn is_in_bare_plt_entry<'c>(code_at: impl Fn(ElfAddress) -> &'c [u8], pc: ElfAddress) -> bool {
    // The first entry of a PLT begins by pushing two registers.
    let pushes = |at: ElfAddress| {
        matches!(instructions(code_at(at), at.0).next().map(Instruction::operation), Some(Operation::Access(_)))
    };
    (0..INSTRUCTIONS_OF_PLT_ENTRY - 1).map(|back| pc.offset(-back * LENGTH)).any(|start| {
        let goes_on =
            instructions(code_at(start), start.0).take_while(|it| it.address < pc.0).all(|it| it.flow() == Flow::Next);
        plt_slot(code_at(start), start).is_some() && goes_on && !pushes(start.offset(-LENGTH))
    })
}

pub fn jumps_out(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    flow::jumps_out::<Instruction>(function, start)
}

pub fn computed_jumps_in(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    flow::computed_jumps_in::<Instruction>(function, start)
}

/// The addresses to which the calls of a function return.
pub fn return_addresses_in(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    instructions(function, start.0).filter(|it| it.flow() == Flow::Call).map(|call| call.range().end)
}
