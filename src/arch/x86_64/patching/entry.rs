//! Decides how a function's entry can be redirected, so that the patch is passed exactly once in each call.

use super::jump::{JUMP_LENGTH, JumpSite};
use super::moved_code::is_call;
use crate::arch::Address;
use crate::arch::patch_types::UnpatchableFunction;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

/// Compilers fill the space up to a multiple of this with padding, into which the patch of a short function may reach.
const FUNCTION_ALIGNMENT: u64 = 16;
/// How many bytes after a function's end [`FunctionEntry::examine`] needs to see.
pub const PATCH_LOOKAHEAD: usize = 32;
/// A longer function is never moved as a whole.
const LONGEST_MOVED_FUNCTION: u64 = 4096;

/// One way to patch a function, at its entry or at another instruction.
#[derive(Clone, Debug)]
pub struct FunctionEntry {
    pub jump: JumpSite,
    pub(super) displaced: Vec<Instruction>,
}

impl FunctionEntry {
    /// Returns the ways to patch a function, the best first. `code` holds the function's `size` bytes and what follows
    /// them. A size of zero is unknown.
    pub fn examine(code: &[u8], function: Address, size: u64) -> Result<Vec<Self>, UnpatchableFunction> {
        let decoded = |from: Address| {
            let skipped = (from.0 - function.0) as usize;
            Decoder::with_ip(64, &code[skipped..], from.0, DecoderOptions::NONE).into_iter()
        };
        let start = after_stack_check(decoded(function)).unwrap_or(function);
        let first = decoded(start).next().filter(|first| !first.is_invalid() && first.code() != Code::Int3);
        let first = first.ok_or(UnpatchableFunction::NoCode)?;
        let end = function.0 + size;
        let body: Vec<_> = decoded(start).take_while(|instruction| instruction.ip() < end).collect();
        let way = |free_end: u64, displaced| {
            let jump = JumpSite::new(start, (free_end - start.0) as usize, &code[(start.0 - function.0) as usize..]);
            Self { jump, displaced }
        };
        if body.is_empty() || body.iter().any(Instruction::is_invalid) {
            return Ok(vec![way(first.next_ip(), vec![first])]);
        }

        let is_own = |instruction: &Instruction| {
            let is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
            instruction.ip() < end || (is_padding && instruction.next_ip() <= end.next_multiple_of(FUNCTION_ALIGNMENT))
        };
        let patch_end = start.0 + JUMP_LENGTH as u64;
        let covered = decoded(start).take_while(|instruction| instruction.ip() < patch_end && is_own(instruction));
        let own_end = covered.last().map_or(first.next_ip(), |last| last.next_ip()).min(patch_end);
        let entered_at = body.iter().flat_map(|instruction| {
            [instruction.near_branch_target(), if is_call(instruction) { instruction.next_ip() } else { 0 }]
        });
        let free_end = entered_at.filter(|&at| at > start.0).fold(own_end, u64::min);

        // A table of jumps leads from the copy back into the original.
        let has_table = body.iter().any(|it| is_indirect_jump(it) && it.memory_index() != Register::None);
        let can_be_moved = size <= LONGEST_MOVED_FUNCTION && !has_table;
        let loops_to_entry = body.iter().any(|it| !is_call(it) && it.near_branch_target() == start.0);
        let mut ways = Vec::new();
        match (loops_to_entry, can_be_moved) {
            (true, false) => return Err(UnpatchableFunction::LoopsToEntry),
            (true, true) => ways.push(way(free_end, body.clone())),
            (false, _) => ways.push(way(free_end, body.iter().copied().take_while(|it| it.ip() < free_end).collect())),
        }
        // If nothing leads back into the original, all of its bytes are free.
        let leaves_the_copy =
            body.iter().any(|it| is_call(it) || is_indirect_jump(it) || jumps_outside(it, start.0..end));
        if free_end < own_end && can_be_moved && !leaves_the_copy {
            ways.push(way(own_end, body));
        }
        Ok(ways)
    }
}

fn is_indirect_jump(instruction: &Instruction) -> bool {
    instruction.flow_control() == FlowControl::IndirectBranch
}

fn jumps_outside(instruction: &Instruction, function: std::ops::Range<u64>) -> bool {
    instruction.op0_kind() == OpKind::NearBranch64 && !function.contains(&instruction.near_branch_target())
}

/// A Go function first compares the stack pointer with its goroutine's limit, and starts again once the stack has grown.
/// Returns the address after that test.
fn after_stack_check(function: impl Iterator<Item = Instruction>) -> Option<Address> {
    const LONGEST_CHECK: usize = 5;
    const LIMIT_IN_GOROUTINE: (Register, u64) = (Register::R14, 16);
    let first: Vec<_> = function.take(LONGEST_CHECK).collect();
    first.array_windows().find_map(|[compare, branch]| {
        let is_check = compare.code() == Code::Cmp_r64_rm64
            && matches!(compare.op0_register(), Register::RSP | Register::R12)
            && (compare.memory_base(), compare.memory_displacement64()) == LIMIT_IN_GOROUTINE;
        (is_check && branch.mnemonic() == Mnemonic::Jbe).then(|| Address(branch.next_ip()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Address = Address(0x7f00_0000_1000);

    /// For each way: where the patch begins, how many bytes it overwrites, and how many instructions it moves.
    fn ways(function: &[u8], after: &[u8]) -> Vec<(u64, usize, usize)> {
        let ways = FunctionEntry::examine(&[function, after].concat(), START, function.len() as u64).unwrap();
        let describe =
            |way: &FunctionEntry| (way.jump.address.0 - START.0, way.jump.original_bytes().len(), way.displaced.len());
        ways.iter().map(describe).collect()
    }

    #[test]
    fn only_the_bytes_that_nothing_else_enters_are_overwritten() {
        let padding = [0x0f, 0x1f, 0x44, 0, 0];
        let next_function = [0x55, 0x48, 0x89, 0xe5];
        assert_eq!(ways(&[0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3], &[]), [(0, 5, 3)]);
        assert_eq!(ways(&[0xc3], &padding), [(0, 5, 1)]);
        assert_eq!(ways(&[0xc3], &next_function), [(0, 1, 1)]);
        assert_eq!(ways(&[], &next_function), [(0, 1, 1)]);
        // xor eax, eax; again: inc eax; dec edi; jnz again; ret
        assert_eq!(ways(&[0x31, 0xc0, 0xff, 0xc0, 0xff, 0xcf, 0x75, 0xfa, 0xc3], &[]), [(0, 2, 1), (0, 5, 5)]);
        // push rbx; call rdi; pop rbx; nop; ret
        assert_eq!(ways(&[0x53, 0xff, 0xd7, 0x5b, 0x90, 0xc3], &[]), [(0, 3, 2)]);
    }

    #[test]
    fn a_function_that_loops_to_its_entry_is_moved_as_a_whole() {
        // again: sub qword [rdi], 1; nop; jg again; ret
        assert_eq!(ways(&[0x48, 0x83, 0x2f, 0x01, 0x90, 0x7f, 0xf9, 0xc3], &[]), [(0, 5, 4)]);
    }

    #[test]
    fn a_go_function_is_patched_after_its_stack_check() {
        // again: cmp rsp, [r14 + 16]; jbe grow; sub rsp, 8; add rsp, 8; ret; grow: jmp again
        let function = [0x49, 0x3b, 0x66, 0x10, 0x76, 9, 0x48, 0x83, 0xec, 8, 0x48, 0x83, 0xc4, 8, 0xc3, 0xeb, 0xef];
        assert_eq!(ways(&function, &[]), [(6, 5, 2)]);
    }
}
