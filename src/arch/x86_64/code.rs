//! Decodes the calls and jumps in x86-64 machine code.

use crate::arch::ElfAddress;
use crate::arch::flow::{self, DecodedInstruction, Flow};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use std::ops::Range;

pub use crate::arch::call_target::CallInstructionTarget;

/// The length in bytes of the longest call instruction that compilers emit.
pub const LONGEST_CALL: usize = 8;

impl CallInstructionTarget {
    fn of(instruction: &Instruction) -> Self {
        if instruction.op0_kind() == OpKind::NearBranch64 {
            Self::Direct(ElfAddress(instruction.near_branch_target()))
        } else if instruction.is_ip_rel_memory_operand() {
            Self::Slot(ElfAddress(instruction.ip_rel_memory_address()))
        } else {
            Self::Computed
        }
    }
}

pub(super) fn instructions(code: &[u8], start: ElfAddress) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, start.0, DecoderOptions::NONE).into_iter().take_while(|i| !i.is_invalid())
}

/// Returns the target of the call instruction with which `code` ends. `end` is the address just after `code`.
pub fn call_ending_at(code: &[u8], end: ElfAddress) -> Option<CallInstructionTarget> {
    // x86 code cannot be decoded backwards, so each possible length is tried. The encodings that tell the target come
    // first.
    [5, 6, 2, 3, 4, 7, LONGEST_CALL].into_iter().find_map(|length| {
        let bytes = code.get(code.len().checked_sub(length)?..)?;
        let instruction = instructions(bytes, end.offset(-(length as i64))).next()?;
        (instruction.mnemonic() == Mnemonic::Call && instruction.len() == length)
            .then(|| CallInstructionTarget::of(&instruction))
    })
}

/// Returns the GOT slot through which `code` jumps, if `code` is a PLT entry.
pub fn plt_slot(code: &[u8], start: ElfAddress) -> Option<ElfAddress> {
    let first = instructions(code, start).find(|i| i.mnemonic() != Mnemonic::Endbr64)?;
    match (first.flow_control(), CallInstructionTarget::of(&first)) {
        (FlowControl::IndirectBranch, CallInstructionTarget::Slot(slot)) => Some(slot),
        _ => None,
    }
}

/// Whether the thread is in a PLT entry that has no CFI. Linkers give them CFI on this processor.
pub fn is_in_bare_plt_entry<'c>(_code_at: impl Fn(ElfAddress) -> &'c [u8], _pc: ElfAddress) -> bool {
    false
}

pub fn jumps_out(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    flow::jumps_out::<Instruction>(function, start)
}

pub fn computed_jumps_in(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    flow::computed_jumps_in::<Instruction>(function, start)
}

/// The addresses to which the calls of a function return.
pub fn return_addresses_in(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    instructions(function, start).filter(|i| i.flow() == Flow::Call).map(|call| call.range().end)
}

impl DecodedInstruction for Instruction {
    fn all_in(code: &[u8], start: ElfAddress) -> impl Iterator<Item = Self> {
        instructions(code, start)
    }

    fn range(&self) -> Range<ElfAddress> {
        ElfAddress(self.ip())..ElfAddress(self.next_ip())
    }

    fn flow(&self) -> Flow {
        match self.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
            FlowControl::ConditionalBranch => Flow::Branch(ElfAddress(self.near_branch_target())),
            FlowControl::UnconditionalBranch => Flow::Jump(ElfAddress(self.near_branch_target())),
            FlowControl::IndirectBranch => Flow::ComputedJump,
            FlowControl::Return | FlowControl::Exception => Flow::End,
            _ => Flow::Next,
        }
    }

    fn is_padding(&self) -> bool {
        self.mnemonic() == Mnemonic::Nop
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_kinds_of_call_apart() {
        let end = ElfAddress(0x1000);
        assert_eq!(
            call_ending_at(&[0x90, 0xe8, 0x10, 0, 0, 0], end),
            Some(CallInstructionTarget::Direct(ElfAddress(0x1010)))
        );
        assert_eq!(
            call_ending_at(&[0xff, 0x15, 0x20, 0, 0, 0], end),
            Some(CallInstructionTarget::Slot(ElfAddress(0x1020)))
        );
        assert_eq!(call_ending_at(&[0x90, 0x90, 0xff, 0xd0], end), Some(CallInstructionTarget::Computed));
        assert_eq!(call_ending_at(&[0x90; 8], end), None);
    }
}
