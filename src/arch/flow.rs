//! Where a thread goes after an instruction, on any processor.

use crate::arch::ElfAddress;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    /// It goes to this address or to the next instruction.
    Branch(ElfAddress),
    Jump(ElfAddress),
    ComputedJump,
    /// It returns or traps.
    End,
}

pub trait DecodedInstruction: Sized {
    /// Decodes up to the first bytes that are no instruction.
    fn all_in(code: &[u8], start: ElfAddress) -> impl Iterator<Item = Self>;

    fn range(&self) -> Range<ElfAddress>;

    fn flow(&self) -> Flow;

    fn is_padding(&self) -> bool;
}

/// Returns the targets of the direct jumps that leave a function. These are its tail calls and the jumps to its cold
/// part.
pub fn jumps_out<I: DecodedInstruction>(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    let inside = start..start.offset(function.len() as i64);
    I::all_in(function, start).filter_map(move |instruction| match instruction.flow() {
        Flow::Branch(target) | Flow::Jump(target) if !inside.contains(&target) => Some(target),
        _ => None,
    })
}

/// Returns the addresses of the jumps that go through a register. Each belongs to a `switch`, or is a tail call through a pointer.
pub fn computed_jumps_in<I: DecodedInstruction>(
    function: &[u8],
    start: ElfAddress,
) -> impl Iterator<Item = ElfAddress> {
    I::all_in(function, start).filter(|it| it.flow() == Flow::ComputedJump).map(|jump| jump.range().start)
}
