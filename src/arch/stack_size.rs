//! Works out from a function's machine code how far the function has moved the stack pointer at a given instruction.
//!
//! The CFI of a function with a frame pointer can locate the frame by that register alone. A peek, which reads a sleeping thread's
//! registers from /proc, does not give it.

use super::flow::{DecodedInstruction, Flow};
use crate::arch::ElfAddress;
use rustc_hash::FxHashMap;

/// The number of bytes by which the stack pointer is lower than at the function's first instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackFrameSize {
    Exactly(i64),
    /// Only a lower bound is known, because the function aligns its stack or calls `alloca`, or its code cannot be
    /// followed.
    AtLeast(i64),
}

impl StackFrameSize {
    pub(super) fn grown(self, by: i64) -> Self {
        match self {
            Self::Exactly(size) => Self::Exactly(size + by),
            Self::AtLeast(size) => Self::AtLeast((size + by).max(0)),
        }
    }

    /// What is known at an instruction to which one path comes with this size, and another with that.
    fn joined(self, other: Self) -> Self {
        if self == other { self } else { Self::AtLeast(self.minimum().min(other.minimum())) }
    }

    pub fn minimum(self) -> i64 {
        let (Self::Exactly(size) | Self::AtLeast(size)) = self;
        size
    }
}

/// Follows every path from the function's first instruction. The size is exact only if all paths to `at` agree on it.
pub(super) fn size_at<I: DecodedInstruction>(
    function: &[u8],
    start: ElfAddress,
    at: ElfAddress,
    after: impl Fn(StackFrameSize, &I) -> StackFrameSize,
) -> StackFrameSize {
    let mut sizes = FxHashMap::<ElfAddress, StackFrameSize>::default();
    let mut paths = vec![(start, StackFrameSize::Exactly(0))];
    // No visible jump reaches the cases of a switch or the landing pads of exceptions. They are given the frame size of
    // the function's body. A case that calls `alloca` and loops back to the switch changes that size for all of them.
    let (mut body_size, mut cases) = (None::<StackFrameSize>, Vec::new());
    let mut unreached = I::all_in(function, start).filter(|i| !i.is_padding()).map(|i| i.range().start);
    loop {
        while let Some((from, mut size)) = paths.pop() {
            let Some(code) = from.0.checked_sub(start.0).and_then(|offset| function.get(offset as usize..)) else {
                continue;
            };
            for instruction in I::all_in(code, from) {
                match sizes.get(&instruction.range().start) {
                    Some(&known) if known == size || matches!(known, StackFrameSize::AtLeast(_)) => break,
                    Some(known) => size = known.joined(size),
                    None => {}
                }
                sizes.insert(instruction.range().start, size);
                size = after(size, &instruction);
                match instruction.flow() {
                    Flow::Branch(target) => paths.push((target, size)),
                    Flow::Jump(target) => {
                        paths.push((target, size));
                        break;
                    }
                    Flow::ComputedJump if size.minimum() > 0 => {
                        let joined = body_size.map_or(size, |known| known.joined(size));
                        if body_size.replace(joined) != Some(joined) {
                            paths.extend(cases.iter().map(|&case| (case, joined)));
                        }
                        break;
                    }
                    Flow::ComputedJump | Flow::End => break,
                    Flow::Next | Flow::Call => {}
                }
            }
        }
        let next_case =
            body_size.and_then(|size| Some((unreached.find(|address| !sizes.contains_key(address))?, size)));
        let Some((case, size)) = next_case else {
            return sizes.get(&at).copied().unwrap_or(StackFrameSize::AtLeast(0));
        };
        cases.push(case);
        paths.push((case, size));
    }
}
