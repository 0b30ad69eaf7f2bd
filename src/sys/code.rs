//! Reading calls and jumps out of x86-64 machine code.

use super::ElfAddress;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

/// The longest encoding of a call that compilers emit.
pub const LONGEST_CALL: usize = 8;

/// Where a call or a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    Direct(ElfAddress),
    /// To the address stored here, as in a PLT.
    Slot(ElfAddress),
    /// Through a register.
    Computed,
}

impl CallTarget {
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

/// The target of the call whose last byte is the last of `code`, which ends at `end`.
pub fn call_ending_at(code: &[u8], end: ElfAddress) -> Option<CallTarget> {
    // Code cannot be decoded backwards, so try each length, the informative encodings first.
    [5, 6, 2, 3, 4, 7, LONGEST_CALL].into_iter().find_map(|length| {
        let bytes = code.get(code.len().checked_sub(length)?..)?;
        let instruction = instructions(bytes, end.offset(-(length as i64))).next()?;
        (instruction.mnemonic() == Mnemonic::Call && instruction.len() == length).then(|| CallTarget::of(&instruction))
    })
}

/// The slot through which `code` jumps at once, if it is a PLT entry.
pub fn stub_slot(code: &[u8], start: ElfAddress) -> Option<ElfAddress> {
    let first = instructions(code, start).find(|i| i.mnemonic() != Mnemonic::Endbr64)?;
    match (first.flow_control(), CallTarget::of(&first)) {
        (FlowControl::IndirectBranch, CallTarget::Slot(slot)) => Some(slot),
        _ => None,
    }
}

/// The direct jumps that leave a function: its tail calls and the way to its cold part.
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
        assert_eq!(call_ending_at(&[0x90, 0xe8, 0x10, 0, 0, 0], end), Some(CallTarget::Direct(ElfAddress(0x1010))));
        assert_eq!(call_ending_at(&[0xff, 0x15, 0x20, 0, 0, 0], end), Some(CallTarget::Slot(ElfAddress(0x1020))));
        assert_eq!(call_ending_at(&[0x90, 0x90, 0xff, 0xd0], end), Some(CallTarget::Computed));
        assert_eq!(call_ending_at(&[0x90; 8], end), None);
    }
}
