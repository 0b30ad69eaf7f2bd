//! Searches Arm's machine code for the instructions that refer to an address.
//!
//! An address is made by `adrp` and a later instruction. The code is read in the order of its addresses, and not along its paths,
//! so a few results are wrong. These hardly ever refer to an address that the caller looks for.

use super::instruction::{Access, Instruction, Operation, SP, instructions};
use crate::arch::ElfAddress;

pub use crate::arch::call_target::{CodeReference, CodeReferenceKind};

/// Each instruction, with the address that it computes or accesses.
fn with_addresses(code: &[u8], start: ElfAddress) -> impl Iterator<Item = (Instruction, Option<ElfAddress>)> {
    let mut known = [None::<ElfAddress>; SP + 1];
    instructions(code, start.0).map(move |instruction| {
        let (to, value) = match instruction.operation() {
            Operation::Address { to, value, .. } => (Some(to), Some(ElfAddress(value))),
            Operation::Add { to, from, value } => (Some(to), known[from].map(|base| base.offset(value))),
            Operation::Move { to, from, is_whole: true } => (Some(to), known[from]),
            // Code that lies behind a function's end still has the registers that the end has loaded from the stack.
            Operation::Access(Access { base: SP, .. }) => return (instruction, None),
            Operation::Access(access) => (None, known[access.base].map(|base| base.offset(access.offset))),
            _ => (None, None),
        };
        let mut changed = instruction.changed_registers();
        while changed != 0 {
            known[changed.trailing_zeros() as usize] = None;
            changed &= changed - 1;
        }
        if let Some(to) = to.filter(|&to| to != SP) {
            known[to] = value;
        }
        let is_partial =
            matches!(instruction.operation(), Operation::Address { is_page: true, .. } | Operation::Move { .. });
        (instruction, value.filter(|_| !is_partial))
    })
}

pub fn references(code: &[u8], start: ElfAddress) -> impl Iterator<Item = CodeReference> {
    with_addresses(code, start).filter_map(|(instruction, address)| {
        let (kind, to) = match instruction.operation() {
            Operation::Call(target) => (CodeReferenceKind::Call, ElfAddress(target)),
            Operation::Jump(target) | Operation::Branch { target, .. } => (CodeReferenceKind::Jump, ElfAddress(target)),
            Operation::Access(_) => return None,
            _ => (CodeReferenceKind::TakesAddress, address?),
        };
        Some(CodeReference { kind, from: ElfAddress(instruction.address), to })
    })
}

/// The global variables that a function reads or writes, and then those that it takes the address of. Such an address often only
/// serves to reach the variables near it.
pub fn variables_used_by(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    let used = move |is_access| {
        let fits =
            move |instruction: &Instruction| matches!(instruction.operation(), Operation::Access(_)) == is_access;
        with_addresses(function, start).filter_map(move |(instruction, address)| address.filter(|_| fits(&instruction)))
    };
    used(true).chain(used(false))
}

pub fn functions_called_by(function: &[u8], start: ElfAddress) -> impl Iterator<Item = ElfAddress> {
    references(function, start).filter(|reference| reference.kind == CodeReferenceKind::Call).map(|call| call.to)
}

/// The first global variable of 64 bits that a function loads, adds one to, and stores.
pub fn counter_raised_by(function: &[u8], start: ElfAddress) -> Option<ElfAddress> {
    // For each register, the variable that it was loaded from, and whether one has been added since.
    let mut loaded = [None::<(ElfAddress, bool)>; SP + 1];
    with_addresses(function, start).find_map(|(instruction, address)| {
        match instruction.operation() {
            Operation::Access(Access { size: 8, is_load, registers: [Some(register), None], .. }) => match is_load {
                true => loaded[register] = address.map(|variable| (variable, false)),
                false => return address.filter(|&variable| loaded[register] == Some((variable, true))),
            },
            Operation::Add { to, from, value: 1 } => loaded[to] = loaded[from].map(|(variable, _)| (variable, true)),
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::super::instruction::assembled;
    use super::*;

    #[test]
    fn a_variable_is_found_through_the_address_of_its_neighbour() {
        // The first word is `adrp x0` for the next page.
        let code =
            assembled!(".inst 0xb0000000", "add x0, x0, #16", "ldr x1, [x0, #8]", "add x1, x1, #1", "str x1, [x0, #8]");
        let (start, variable) = (ElfAddress(0x1100), ElfAddress(0x2018));
        assert_eq!(variables_used_by(code, start).next(), Some(variable));
        assert_eq!(counter_raised_by(code, start), Some(variable));
        assert_eq!(references(code, start).map(|reference| reference.to).collect::<Vec<_>>(), [ElfAddress(0x2010)]);
    }
}
