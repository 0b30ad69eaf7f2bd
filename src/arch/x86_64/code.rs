//! Decodes the calls and jumps in x86-64 machine code.

use crate::arch::ElfAddress;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

/// The length in bytes of the longest call instruction that compilers emit.
pub const LONGEST_CALL: usize = 8;

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallInstructionTarget {
    Direct(ElfAddress),
    /// The target is the address that is stored in this GOT slot, as for a PLT entry.
    Slot(ElfAddress),
    /// The target is computed from a register, so the code alone does not tell it.
    Computed,
}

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

/// Returns the targets of the direct jumps that leave a function. These are its tail calls and the jumps to its cold
/// part.
pub fn jumps_out(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    let inside = start..start.offset(function.len() as i64);
    instructions(function, start)
        .filter(|i| matches!(i.flow_control(), FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch))
        .map(|i| ElfAddress(i.near_branch_target()))
        .filter(move |target| !inside.contains(target))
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
