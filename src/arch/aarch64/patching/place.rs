//! Decides how an instruction in the middle of a function can be redirected.

use super::super::instruction::{LENGTH, instructions};
use super::entry::FunctionEntry;
use crate::arch::{Address, ElfAddress};
use std::ops::RangeInclusive;

/// The addresses of a function at which a thread can arrive by a branch, and those at which the agent would disturb it.
pub struct BranchTargets {
    targets: Vec<ElfAddress>,
    atomic_sequences: Vec<RangeInclusive<u64>>,
    /// The entry of a function that uses SVE.
    scalable_entry: Option<ElfAddress>,
}

impl BranchTargets {
    /// `parts` are the function and its cold parts, which jump into each other.
    pub fn of(parts: &[(ElfAddress, &[u8])]) -> Self {
        let body = parts.iter().flat_map(|&(start, code)| instructions(code, start.0));
        let ends: Vec<_> =
            body.clone().filter_map(|it| Some((it.address, it.begins_or_ends_atomic_sequence()?))).collect();
        let sequences = ends.array_windows().filter(|[(_, begins), (_, next_begins)]| *begins && !next_begins);
        Self {
            targets: body.clone().filter_map(|it| it.target()).map(ElfAddress).collect(),
            atomic_sequences: sequences.map(|[(start, _), (end, _)]| start + 1..=*end).collect(),
            scalable_entry: parts
                .iter()
                .max_by_key(|(_, code)| code.len())
                .filter(|_| body.clone().any(|it| it.is_scalable()))
                .map(|(start, _)| *start),
        }
    }

    /// Why the agent cannot be called at this place.
    pub fn obstacle_at(&self, place: ElfAddress) -> Option<&'static str> {
        if self.atomic_sequences.iter().any(|sequence| sequence.contains(&place.0)) {
            return Some("the place is inside an atomic operation");
        }
        // Each system call of the agent's clears SVE's registers.
        self.scalable_entry.filter(|&entry| entry != place).map(|_| "the function uses SVE")
    }

    /// How many bytes from this address on are reached only through it.
    pub fn room_at(&self, place: ElfAddress) -> usize {
        (if self.targets.contains(&place.offset(LENGTH)) { LENGTH } else { 2 * LENGTH }) as usize
    }
}

impl FunctionEntry {
    /// The ways to patch the instruction that `code` begins with. No room at all means that the place has a patch already.
    pub fn ways_at(code: &[u8], place: Address, room: usize) -> Vec<Self> {
        let way = Self::at_start_of(&instructions(code, place.0).collect::<Vec<_>>());
        Vec::from_iter(way.filter(|way| room == 0 || way.displaced.len() * LENGTH as usize <= room))
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::instruction::assembled;
    use super::*;

    #[test]
    fn the_agent_is_kept_out_of_atomic_operations_and_of_functions_with_sve() {
        let obstacles = |code| {
            [0, 4, 8, 12].map(|at| BranchTargets::of(&[(ElfAddress(0), code)]).obstacle_at(ElfAddress(at)).is_some())
        };
        assert_eq!(
            obstacles(assembled!("ldxr x1, [x0]", "add x1, x1, #1", "stxr w2, x1, [x0]", "ret")),
            [false, true, true, false]
        );
        // ptrue p0.b
        assert_eq!(obstacles(assembled!("nop", ".inst 0x2518e3e0", "nop", "ret")), [false, true, true, true]);
    }
}
