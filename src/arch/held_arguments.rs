//! Works out from a function's machine code which registers still hold the function's arguments when it makes a call.

use super::flow::{DecodedInstruction, Flow};
use crate::arch::ElfAddress;
use gimli::Register;
use rustc_hash::FxHashMap;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct CallingConvention {
    /// The registers that pass the first integer and pointer arguments.
    pub arguments: &'static [Register],
    pub callee_saved: &'static [Register],
}

/// What an instruction does to the general registers.
pub(super) struct RegisterWrites {
    /// A bit for each register that it may change, by DWARF number.
    pub changed: u32,
    /// It copies all of this register.
    pub source: Option<Register>,
}

/// For each register, the position of the argument that it is certain to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentHeldByRegister {
    arguments: [Option<u8>; u32::BITS as usize],
    convention: &'static CallingConvention,
}

impl ArgumentHeldByRegister {
    /// Returns the position at which the call passes this argument on to its callee.
    pub fn passed_on_as(&self, argument: u8) -> Option<u8> {
        let position = self.convention.arguments.iter().position(|&register| self.held_by(register) == Some(argument));
        position.map(|position| position as u8)
    }

    /// Returns a callee-saved register that holds the argument. CFI recovers such a register during the call.
    pub fn saved_in(&self, argument: u8) -> Option<Register> {
        self.convention.callee_saved.iter().copied().find(|&register| self.held_by(register) == Some(argument))
    }

    fn held_by(&self, register: Register) -> Option<u8> {
        self.arguments[usize::from(register.0)]
    }

    fn with(self, argument_in: impl Fn(Register) -> Option<u8>) -> Self {
        Self { arguments: std::array::from_fn(|number| argument_in(Register(number as u16))), ..self }
    }

    fn filtered(self, keep: impl Fn(Register, u8) -> bool) -> Self {
        self.with(|register| self.held_by(register).filter(|&argument| keep(register, argument)))
    }

    fn after(self, RegisterWrites { changed, source }: RegisterWrites) -> Self {
        self.with(|register| self.held_by(if changed >> register.0 & 1 == 0 { register } else { source? }))
    }
}

impl CallingConvention {
    /// Follows every path from the function's first instruction to the call that returns to `return_address`. A register
    /// holds an argument only if it does on all of them. Returns `None` if there is no such call, or if the function jumps
    /// to a place that its code does not show, from where it might come back with other values.
    pub fn arguments_at_call<I: DecodedInstruction>(
        &'static self,
        (function, start): (&[u8], ElfAddress),
        return_address: ElfAddress,
        mut writes_of: impl FnMut(&I) -> RegisterWrites,
    ) -> Option<ArgumentHeldByRegister> {
        let at_entry = ArgumentHeldByRegister { arguments: [None; _], convention: self }
            .with(|register| self.arguments.iter().position(|&other| other == register).map(|position| position as u8));
        let mut known = FxHashMap::<ElfAddress, ArgumentHeldByRegister>::default();
        let (mut paths, mut at_call) = (vec![(start, at_entry)], None);
        while let Some((from, mut registers)) = paths.pop() {
            let code = function.get(from.0.checked_sub(start.0)? as usize..).filter(|code| !code.is_empty())?;
            for instruction in I::all_in(code, from) {
                if let Some(&earlier) = known.get(&instruction.range().start) {
                    registers = registers.filtered(|register, argument| earlier.held_by(register) == Some(argument));
                    if registers == earlier {
                        break;
                    }
                }
                known.insert(instruction.range().start, registers);
                if instruction.flow() == Flow::Call {
                    at_call = if instruction.range().end == return_address { Some(registers) } else { at_call };
                    registers = registers.filtered(|register, _| self.callee_saved.contains(&register));
                    continue;
                }
                registers = registers.after(writes_of(&instruction));
                match instruction.flow() {
                    Flow::Branch(target) => paths.push((target, registers)),
                    Flow::Jump(target) => {
                        paths.push((target, registers));
                        break;
                    }
                    Flow::ComputedJump => return None,
                    Flow::End => break,
                    Flow::Next | Flow::Call => {}
                }
            }
        }
        at_call
    }
}
