//! The branch that leads from the program's code to a trampoline.

use super::super::instruction::{Instruction, LENGTH};
use super::template::EncodingError;
use crate::arch::Address;
use std::ops::{Range, RangeInclusive};

/// A branch reaches 128 MiB in either direction. A trampoline starts a little nearer, since its end must reach back.
pub const JUMP_RANGE: u64 = 127 << 20;

#[derive(Clone, Debug)]
pub struct JumpSite {
    pub address: Address,
    original: [u8; LENGTH as usize],
}

/// The instruction `b`.
pub(super) fn branch(from: u64, to: u64) -> Result<u32, EncodingError> {
    let distance = to.wrapping_sub(from) as i64 / LENGTH;
    let fits = (-1 << 25..1 << 25).contains(&distance);
    fits.then_some(0x1400_0000 | distance as u32 & 0x03ff_ffff).ok_or(EncodingError::OutOfReach)
}

impl JumpSite {
    pub(super) fn over(instruction: Instruction) -> Self {
        Self { address: Address(instruction.address), original: instruction.bits.to_le_bytes() }
    }

    pub fn original_bytes(&self) -> &[u8] {
        &self.original
    }

    pub fn overwritten(&self) -> Range<Address> {
        self.address..self.address.offset(LENGTH)
    }

    /// No byte of the program's is a part of the branch.
    pub fn shared_bytes(&self) -> Range<Address> {
        self.address..self.address
    }

    /// The addresses that a branch from here can lead to.
    pub fn targets(&self) -> Vec<RangeInclusive<Address>> {
        vec![Address(self.address.0.saturating_sub(JUMP_RANGE))..=Address(self.address.0 + JUMP_RANGE)]
    }

    /// The bytes to write. `None` if the trampoline is out of reach.
    pub fn patch(&self, trampoline: Address) -> Option<Vec<u8>> {
        Some(branch(self.address.0, trampoline.0).ok()?.to_le_bytes().into())
    }
}
