//! Finds the places at which a C library or a static program makes system calls. That needs no symbols, and sees the
//! library's internal calls too.

use super::super::instruction::{Instruction, LENGTH, Operation, SYSTEM_CALL, instructions};
use super::super::syscalls::{CODE_BEFORE_CALL, setter_of_number};
use super::jump::JumpSite;
use crate::arch::flow::{DecodedInstruction, Flow};
use crate::arch::patch_types::SyscallSite;
use crate::arch::syscall_kinds::Syscall;
use crate::arch::{Address, ElfAddress};

/// Branches to a call are looked for within this many bytes of it.
const SURROUNDINGS: usize = 1024;

impl SyscallSite {
    pub fn jump_at(&self, start: Address) -> JumpSite {
        JumpSite::over(self.displaced_at(start)[0])
    }

    /// The address at which the thread stands after the call.
    pub fn end_at(&self, start: Address) -> Address {
        start.offset(2 * LENGTH)
    }

    pub(super) fn displaced_at(&self, start: Address) -> Vec<Instruction> {
        instructions(&self.leading_code, start.0).collect()
    }
}

/// `code` is a module's section of instructions. The patch takes the place of the instruction before the call.
pub fn syscall_sites(code: &[u8], address: ElfAddress) -> impl Iterator<Item = SyscallSite> {
    instructions(code, address.0).filter(|it| it.bits == SYSTEM_CALL).filter_map(move |call| {
        let offset = (call.address - address.0) as usize;
        let between = |from: usize, to: usize| instructions(&code[from..to.min(code.len())], address.0 + from as u64);
        let earlier = between(offset.saturating_sub(CODE_BEFORE_CALL), offset).rev();
        let around = between(offset.saturating_sub(SURROUNDINGS), offset + SURROUNDINGS);
        let is_entered_after =
            |start: u64| around.clone().filter_map(|it| it.target()).any(|to| to > start && to <= call.address);

        let before = earlier.clone().next().filter(|it| matches!(it.flow(), Flow::Next | Flow::Branch(_)))?;
        if is_entered_after(before.address) {
            return None;
        }
        let setter = setter_of_number(earlier);
        let number = match setter.map(Instruction::operation) {
            Some(Operation::Constant { value, .. }) => Syscall::from_number(value as i64),
            _ => None,
        };
        // That function's first argument is the thread's flag of cancellation, and its second is the number.
        let is_shared_cancellation_point =
            matches!(setter.map(Instruction::operation), Some(Operation::Move { from: 1, .. }))
                && between(offset, offset + SURROUNDINGS)
                    .nth(1)
                    .is_some_and(|next| next.operation() == Operation::Return);
        Some(SyscallSite {
            start: ElfAddress(before.address),
            leading_code: before.bits.to_le_bytes().into(),
            number,
            is_number_certain: setter.is_some_and(|setter| number.is_some() && !is_entered_after(setter.address)),
            is_shared_cancellation_point,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::super::super::instruction::assembled;
    use super::*;

    #[test]
    fn finds_calls_with_a_fixed_a_hoisted_and_a_given_number() {
        let sites = |code| {
            let describe = |site: SyscallSite| (site.start.0, site.number.map(Syscall::number), site.is_number_certain);
            syscall_sites(code, ElfAddress(0)).map(describe).collect::<Vec<_>>()
        };
        assert_eq!(sites(assembled!("mov x8, #221", "svc #0")), [(0, Some(221), true)]);
        assert_eq!(sites(assembled!("mov x8, #66", "1: mov x0, x9", "svc #0", "b 1b")), [(4, Some(66), false)]);
        assert_eq!(sites(assembled!("mov w8, w0", "mov x0, x1", "svc #0")), [(4, None, false)]);
    }
}
