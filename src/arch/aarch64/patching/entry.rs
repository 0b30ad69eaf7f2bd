//! Decides how a function's entry can be redirected, so that the patch is passed exactly once in each call.

use super::super::instruction::{Access, Instruction, Operation, instructions};
use super::jump::JumpSite;
use crate::arch::Address;
use crate::arch::patch_types::UnpatchableFunction;

/// How many bytes after a function's end [`FunctionEntry::examine`] needs to see.
pub const PATCH_LOOKAHEAD: usize = 8;
/// A longer function is never moved as a whole.
const LONGEST_MOVED_FUNCTION: u64 = 4096;

/// One way to patch a function, at its entry or at another instruction.
#[derive(Clone, Debug)]
pub struct FunctionEntry {
    pub jump: JumpSite,
    /// A landing pad stays where it is, and the branch follows it. The trampoline undoes the pad, and repeats it with these.
    pub(super) displaced: Vec<Instruction>,
}

impl FunctionEntry {
    /// Returns the ways to patch a function, the best first. `code` holds the function's `size` bytes and what follows
    /// them. A size of zero is unknown.
    pub fn examine(code: &[u8], function: Address, size: u64) -> Result<Vec<Self>, UnpatchableFunction> {
        let all: Vec<_> = instructions(code, function.0).collect();
        let rest = &all[after_stack_check(&all).unwrap_or(0)..];
        let first = Self::at_start_of(rest).ok_or(UnpatchableFunction::NoCode)?;
        let body: Vec<_> = rest.iter().copied().take_while(|it| it.address < function.0 + size).collect();
        let loops_to_entry = body.iter().any(|it| match it.operation() {
            Operation::Jump(target) | Operation::Branch { target, .. } => {
                (rest[0].address..=first.jump.address.0).contains(&target)
            }
            _ => false,
        });
        // A table of jumps leads from the copy back into the original.
        let can_be_moved =
            size <= LONGEST_MOVED_FUNCTION && body.iter().all(|it| it.operation() != Operation::ComputedJump);
        match (loops_to_entry, can_be_moved) {
            (true, false) => Err(UnpatchableFunction::LoopsToEntry),
            (true, true) => Ok(vec![Self { displaced: body, ..first }]),
            (false, _) => Ok(vec![first]),
        }
    }

    /// `None` if the code begins with a debugger's breakpoint, or is no code.
    pub(super) fn at_start_of(code: &[Instruction]) -> Option<Self> {
        let displaced = code.get(..=usize::from(code.first()?.is_landing_pad()))?;
        let replaced = *displaced.last().filter(|last| last.operation() != Operation::Trap)?;
        Some(Self { jump: JumpSite::over(replaced), displaced: displaced.into() })
    }
}

/// A Go function first compares the stack pointer with its goroutine's limit, and starts again once the stack has grown.
/// Returns the index of the instruction after that test.
fn after_stack_check(function: &[Instruction]) -> Option<usize> {
    const LONGEST_CHECK: usize = 6;
    let loads_limit =
        matches!(function.first()?.operation(), Operation::Access(Access { base: 28, offset: 16, is_load: true, .. }));
    let is_lower_or_same = |instruction: &Instruction| instruction.matches(0xff00_001f, 0x5400_0009);
    Some(function.iter().take(LONGEST_CHECK).position(is_lower_or_same).filter(|_| loads_limit)? + 1)
}

#[cfg(test)]
mod tests {
    use super::super::super::instruction::assembled;
    use super::*;

    /// Where the patch is, and how many instructions it moves.
    fn way(function: &[u8]) -> (u64, usize) {
        let ways = FunctionEntry::examine(function, Address(0x1000), function.len() as u64).unwrap();
        (ways[0].jump.address.0 - 0x1000, ways[0].displaced.len())
    }

    #[test]
    fn a_landing_pad_stays_and_a_loop_to_the_entry_is_moved() {
        assert_eq!(way(assembled!("ret")), (0, 1));
        assert_eq!(way(assembled!("hint #25", "nop", "hint #29", "ret")), (4, 2));
        assert_eq!(way(assembled!("hint #34", "1: subs x0, x0, #1", "b.ne 1b", "ret")), (4, 4));
        assert_eq!(way(assembled!("1: ldr x16, [x28, #16]", "cmp sp, x16", "b.ls 2f", "ret", "2: b 1b")), (12, 1));
    }
}
