//! The jump that leads from the program's code to a trampoline.
//!
//! It is five bytes long. Where fewer may be overwritten, the bytes that must stay become the upper part of the jump's
//! distance, and the trampoline is put where that leads.

use crate::arch::Address;
use std::ops::{Range, RangeInclusive};

const JUMP_OPCODE: u8 = 0xe9;
const NO_OPERATION: u8 = 0x90;
pub(super) const JUMP_LENGTH: usize = 5;
/// A jump reaches about this far in either direction.
pub const JUMP_RANGE: u64 = 1 << 31;

#[derive(Clone, Debug)]
pub struct JumpSite {
    pub address: Address,
    /// This many bytes may be overwritten.
    free_bytes: usize,
    /// The bytes that are there now, and some that follow.
    code: Vec<u8>,
}

impl JumpSite {
    pub(super) fn new(address: Address, free_bytes: usize, code: &[u8]) -> Self {
        Self { address, free_bytes: free_bytes.min(JUMP_LENGTH), code: code[..code.len().min(2 * JUMP_LENGTH)].into() }
    }

    pub fn original_bytes(&self) -> &[u8] {
        &self.code[..self.free_bytes]
    }

    pub fn overwritten(&self) -> Range<Address> {
        self.address..self.address.offset(self.free_bytes as i64)
    }

    /// The program's own bytes that can be a part of the jump, and so must not be patched later.
    pub fn shared_bytes(&self) -> Range<Address> {
        let start = self.overwritten().end;
        start..start.offset(if self.free_bytes < JUMP_LENGTH { JUMP_LENGTH as i64 - 1 } else { 0 })
    }

    /// The addresses that a jump from here can lead to.
    pub fn targets(&self) -> Vec<RangeInclusive<Address>> {
        let reach = |(padding, distances): (usize, RangeInclusive<i64>)| {
            let end = self.end_of_jump(padding).0 as i64;
            let (lowest, highest) = (end + distances.start(), end + distances.end());
            (highest > 0).then(|| Address(lowest.max(0) as u64)..=Address(highest as u64))
        };
        self.forms().filter_map(reach).collect()
    }

    /// The bytes to write. `None` if the trampoline is not among the [`Self::targets`].
    pub fn patch(&self, trampoline: Address) -> Option<Vec<u8>> {
        self.forms().find_map(|(padding, distances)| {
            let distance = trampoline.0.wrapping_sub(self.end_of_jump(padding).0) as i64;
            let mut bytes = vec![NO_OPERATION; padding];
            bytes.push(JUMP_OPCODE);
            bytes.extend((distance as i32).to_le_bytes());
            bytes.truncate(self.free_bytes);
            distances.contains(&distance).then_some(bytes)
        })
    }

    fn end_of_jump(&self, padding: usize) -> Address {
        self.address.offset((padding + JUMP_LENGTH) as i64)
    }

    /// Each number of no-ops that can come before the jump, with the distances that the jump can then have.
    fn forms(&self) -> impl Iterator<Item = (usize, RangeInclusive<i64>)> {
        let paddings = if self.free_bytes == JUMP_LENGTH { 0..1 } else { 0..self.free_bytes };
        paddings.filter_map(|padding| {
            let chosen = self.free_bytes - padding - 1;
            if chosen == size_of::<i32>() {
                return Some((padding, i32::MIN.into()..=i32::MAX.into()));
            }
            let mut distance: [u8; 4] = *self.code.get(padding + 1..)?.first_chunk()?;
            distance[..chosen].fill(0);
            let lowest = i64::from(i32::from_le_bytes(distance));
            Some((padding, lowest..=lowest + (1 << (8 * chosen)) - 1))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::{Decoder, DecoderOptions, Mnemonic};

    #[test]
    fn each_target_is_reached_without_changing_the_bytes_that_must_stay() {
        let start = Address(0x5555_0000_1000);
        let code = [0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3, 0x55];
        for free_bytes in 1..=5 {
            let site = JumpSite::new(start, free_bytes, &code);
            assert!(!site.targets().is_empty());
            for target in site.targets().iter().flat_map(|range| [*range.start(), *range.end()]) {
                let patch = site.patch(target).unwrap();
                let patched = [&patch, &code[free_bytes..]].concat();
                let mut decoded = Decoder::with_ip(64, &patched, start.0, DecoderOptions::NONE).into_iter();
                let jump = decoded.find(|instruction| instruction.mnemonic() != Mnemonic::Nop).unwrap();
                assert_eq!((patch.len(), jump.near_branch_target()), (free_bytes, target.0));
            }
        }
        assert_eq!(JumpSite::new(start, 5, &code).patch(start.offset(1 << 32)), None);
    }
}
