//! Decides how an instruction in the middle of a function can be redirected.

use super::entry::FunctionEntry;
use super::jump::{JUMP_LENGTH, JumpSite};
use crate::arch::{Address, ElfAddress};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

/// The addresses of a function at which a thread can arrive other than from the instruction before.
pub struct BranchTargets {
    /// `None` if it could be any, as with a table of jumps.
    known: Option<Vec<ElfAddress>>,
}

impl BranchTargets {
    /// `parts` are the function and its cold parts, which jump into each other. Nothing is known if there are none.
    pub fn of(parts: &[(ElfAddress, &[u8])]) -> Self {
        let decoded = |&(start, code): &(ElfAddress, &[u8])| {
            Decoder::with_ip(64, code, start.0, DecoderOptions::NONE).into_iter().collect::<Vec<_>>()
        };
        let body: Vec<_> = parts.iter().flat_map(decoded).collect();
        let is_unknown = |it: &Instruction| {
            it.is_invalid() || (it.flow_control() == FlowControl::IndirectBranch && !it.is_ip_rel_memory_operand())
        };
        // What follows a call is returned to. What follows a jump, a return or padding can be where an exception lands.
        let targets = body.iter().flat_map(|it| {
            let goes_on = matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch)
                && it.mnemonic() != Mnemonic::Nop;
            [it.near_branch_target(), if goes_on { 0 } else { it.next_ip() }]
        });
        let ends = parts.iter().map(|(start, code)| start.0 + code.len() as u64);
        let known = targets.chain(ends).filter(|&target| target != 0).map(ElfAddress).collect();
        Self { known: (!parts.is_empty() && !body.iter().any(is_unknown)).then_some(known) }
    }

    /// Why the agent cannot be called at this place. It can be called anywhere on this processor.
    pub fn obstacle_at(&self, _place: ElfAddress) -> Option<&'static str> {
        None
    }

    /// How many bytes from this address on are reached only through it. Zero stands for its own instruction.
    pub fn room_at(&self, place: ElfAddress) -> usize {
        let distances = self.known.iter().flatten().filter_map(|target| target.0.checked_sub(place.0 + 1));
        distances.min().map_or(0, |distance| (distance as usize + 1).min(JUMP_LENGTH))
    }
}

impl FunctionEntry {
    /// The ways to patch the instruction that `code` begins with, the one that overwrites most first.
    pub fn ways_at(code: &[u8], place: Address, room: usize) -> Vec<Self> {
        let decoded = Decoder::with_ip(64, code, place.0, DecoderOptions::NONE).into_iter();
        let instructions: Vec<_> =
            decoded.take_while(|it| !it.is_invalid() && it.mnemonic() != Mnemonic::Int3).collect();
        let Some(first) = instructions.first() else { return Vec::new() };
        let way = |free_bytes: usize| {
            let displaced: Vec<_> =
                instructions.iter().copied().take_while(|it| it.ip() < place.0 + free_bytes as u64).collect();
            let length: usize = displaced.iter().map(Instruction::len).sum();
            Self { jump: JumpSite::new(place, free_bytes.min(length), code), displaced }
        };
        (room > first.len()).then_some(room).into_iter().chain([first.len()]).map(way).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_ends_where_a_branch_or_a_return_can_lead() {
        let rooms = |code: &[u8]| {
            [0, 2, 4, 6]
                .map(|offset| BranchTargets::of(&[(ElfAddress(0x1000), code)]).room_at(ElfAddress(0x1000 + offset)))
        };
        // xor eax, eax; again: inc eax; call rdi; dec edi; jnz again; inc eax; ret
        assert_eq!(
            rooms(&[0x31, 0xc0, 0xff, 0xc0, 0xff, 0xd7, 0xff, 0xcf, 0x75, 0xf8, 0xff, 0xc0, 0xc3]),
            [2, 4, 2, 5]
        );
        // The same with `jmp rdi`.
        assert_eq!(rooms(&[0x31, 0xc0, 0xff, 0xc0, 0xff, 0xe7, 0xff, 0xcf, 0x75, 0xf8, 0xff, 0xc0, 0xc3]), [0; 4]);
    }
}
