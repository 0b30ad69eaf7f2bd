//! Moves the instructions that a patch covers into its trampoline.

use super::super::instruction::{Instruction, LENGTH, LINK, NO_OPERATION, Operation, RegisterNumber};
use super::jump::branch;
use super::template::EncodingError;
use crate::arch::Address;

/// The load of a vector grows most, since it has to borrow a register.
const MOST_INSTRUCTIONS_FOR_ONE: usize = 5;

pub(super) struct MovedCode {
    pub bytes: Vec<u8>,
    /// The new and the old address of each instruction.
    pub origins: Vec<(Address, Address)>,
}

/// The most bytes that the instructions can take at their new place.
pub(super) fn size_when_moved(instructions: &[Instruction]) -> u64 {
    (instructions.len() * MOST_INSTRUCTIONS_FOR_ONE + 1) as u64 * LENGTH as u64
}

/// With `goes_back`, a branch to the instruction after the last one follows. A branch to one of the instructions stays in the copy.
pub(super) fn move_to(
    address: Address,
    instructions: &[Instruction],
    goes_back: bool,
) -> Result<MovedCode, EncodingError> {
    let (mut origins, mut end) = (Vec::new(), address);
    for &instruction in instructions {
        origins.push((end, Address(instruction.address)));
        end = end.offset(LENGTH * moved(instruction, end.0, |target| target)?.len() as i64);
    }
    let copy_of = |target| origins.iter().find(|(_, old)| old.0 == target).map_or(target, |(new, _)| new.0);
    let mut words = Vec::new();
    for (&instruction, (at, _)) in instructions.iter().zip(&origins) {
        words.extend(moved(instruction, at.0, copy_of)?);
    }
    if let Some(last) = instructions.last().filter(|_| goes_back) {
        words.push(branch(end.0, last.next_address())?);
    }
    Ok(MovedCode { bytes: words.into_iter().flat_map(u32::to_le_bytes).collect(), origins })
}

/// The instructions that do at this address what the original does at its own.
fn moved(original: Instruction, at: u64, copy_of: impl Fn(u64) -> u64) -> Result<Vec<u32>, EncodingError> {
    let (bits, nth) = (original.bits, |index: u64| at + index * LENGTH as u64);
    // A callee must return to the function itself, since the trampoline has no unwind tables.
    let calling = |jump| Ok([&address_into(LINK, at, original.next_address())?[..], &[jump]].concat());
    Ok(match original.operation() {
        Operation::Jump(target) => vec![branch(at, copy_of(target))?],
        Operation::Call(target) => return calling(branch(nth(2), target)?),
        Operation::ComputedCall if original.register(5) == LINK => return Err(EncodingError::Unmovable),
        Operation::ComputedCall => return calling(bits & !(1 << 21)),
        Operation::Branch { target, width } => {
            let over_the_next = bits & !(((1 << width) - 1) << 5) | 2 << 5;
            vec![over_the_next, branch(nth(1), nth(3))?, branch(nth(2), copy_of(target))?]
        }
        Operation::Address { to, value, .. } => address_into(to, at, value)?.into(),
        Operation::Literal(address) => {
            const SCRATCH: RegisterNumber = 16;
            // `str x16, [sp, #-32]!` and `ldr x16, [sp], #32`
            const BORROW: [u32; 2] = [0xf81e_0ff0, 0xf842_07f0];
            let (to, form) = (original.register(0), original.field(30, 2) as usize);
            let load = |opcode: u32, base: RegisterNumber| opcode | (base << 5 | to) as u32;
            // The loads of a word, of all bits and of a signed word, and those of the three sizes of vectors.
            match (original.field(26, 1), form) {
                (_, 3) => vec![NO_OPERATION],
                (0, _) => {
                    let opcode = [0xb940_0000, 0xf940_0000, 0xb980_0000][form];
                    [&address_into(to, at, address)?[..], &[load(opcode, to)]].concat()
                }
                _ => {
                    let ([page, offset], opcode) =
                        (address_into(SCRATCH, nth(1), address)?, [0xbd40_0000, 0xfd40_0000, 0x3dc0_0000][form]);
                    vec![BORROW[0], page, offset, load(opcode, SCRATCH), BORROW[1]]
                }
            }
        }
        _ => vec![bits],
    })
}

/// `adrp` and `add`, of which the first is at `at`.
fn address_into(register: RegisterNumber, at: u64, value: u64) -> Result<[u32; 2], EncodingError> {
    let (pages, register) = ((value >> 12).wrapping_sub(at >> 12) as i64, register as u32);
    let page = 0x9000_0000 | (pages as u32 & 3) << 29 | (pages as u32 >> 2 & 0x7_ffff) << 5 | register;
    let offset = 0x9100_0000 | (value as u32 & 0xfff) << 10 | register << 5 | register;
    (-1 << 20..1 << 20).contains(&pages).then_some([page, offset]).ok_or(EncodingError::OutOfReach)
}

#[cfg(test)]
mod tests {
    use super::super::super::instruction::{assembled, instructions};
    use super::*;
    use memmap2::MmapOptions;

    #[test]
    fn a_copy_computes_what_the_original_does() {
        let function = assembled!(
            "ldr x1, 3f",
            "ldr d0, 3f",
            "adr x2, 3f",
            "ldrsw x3, 3f",
            "ldr x2, [x2]",
            "fmov x4, d0",
            "1: add x1, x1, x2",
            "tbz x0, #0, 2f",
            "add x1, x1, x3",
            "2: subs x0, x0, #1",
            "b.ne 1b",
            "add x0, x1, x4",
            "ret",
            "3: .quad 1000",
        );
        const DISTANCE: usize = 2 << 20;
        let mut memory = MmapOptions::new().len(2 * DISTANCE).map_anon().unwrap();
        let start = memory.as_ptr().addr() as u64;
        let body: Vec<_> = instructions(&function[..function.len() - 8], start).collect();
        let copy = move_to(Address(start + DISTANCE as u64), &body, false).unwrap().bytes;
        memory[..function.len()].copy_from_slice(function);
        memory[DISTANCE..][..copy.len()].copy_from_slice(&copy);
        let memory = memory.make_exec().unwrap();
        // SAFETY: both pieces of code are whole functions of this type.
        let run = |offset| unsafe {
            std::mem::transmute::<*const u8, extern "C" fn(u64) -> u64>(memory.as_ptr().add(offset))(5)
        };
        assert_eq!([0, DISTANCE].map(run), [10_000; 2]);
    }
}
