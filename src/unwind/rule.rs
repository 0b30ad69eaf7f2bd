//! One row of CFI, which tells how to compute the caller's registers from a frame's registers.

use crate::arch::registers::{
    CALLEE_SAVED, PROGRAM_COUNTER, PUSHED_BY_CALL, STACK_POINTER, UnwindRegisters, WORD, without_signature,
};
use crate::arch::{Address, ElfAddress};
use crate::recording::StackEndReason;
use crate::symbols::SectionReader;
use gimli::{
    BaseAddresses, CfaRule, Encoding, EvaluationResult, Expression, Format, FrameDescriptionEntry, Location, Register,
    RegisterRule, UnwindContext, UnwindSection, Value,
};
use std::ops::Range;

const EXPRESSION_STEP_LIMIT: u32 = 256;

/// How CFI computes one value, such as the CFA or the address of a saved register.
enum CfiFormula {
    FromRegister(Register, i64),
    FromCfa(i64),
    Expression(Expression<SectionReader>),
}

/// How the CFA is computed at one address.
#[derive(Clone)]
pub enum FrameAddressFormula {
    FromRegister(Register, i64),
    Expression(Expression<SectionReader>),
}

enum RegisterRecoveryRule {
    Undefined,
    Equals(CfiFormula),
    SavedAt(CfiFormula),
}

pub struct UnwindRule {
    pub function: Range<ElfAddress>,
    /// The frame is a signal trampoline, so its caller was interrupted at its program counter and made no call.
    pub is_signal_frame: bool,
    /// The column that has the return address.
    pub return_address: Register,
    cfa: CfiFormula,
    registers: Vec<(Register, RegisterRecoveryRule)>,
}

impl UnwindRule {
    pub fn read<S: UnwindSection<SectionReader>>(
        section: &S,
        bases: &BaseAddresses,
        entry: &FrameDescriptionEntry<SectionReader>,
        address: ElfAddress,
    ) -> Option<Self> {
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(section, bases, &mut context, address.0).ok()?;
        let expression =
            |expression: &gimli::UnwindExpression<usize>| expression.get(section).ok().map(CfiFormula::Expression);
        let cfa = match row.cfa() {
            &CfaRule::RegisterAndOffset { register, offset } => CfiFormula::FromRegister(register, offset),
            CfaRule::Expression(bytes) => expression(bytes)?,
        };
        let registers = row.registers().map(|(register, rule)| {
            let recovery = match rule {
                RegisterRule::SameValue => RegisterRecoveryRule::Equals(CfiFormula::FromRegister(*register, 0)),
                RegisterRule::Register(other) => RegisterRecoveryRule::Equals(CfiFormula::FromRegister(*other, 0)),
                RegisterRule::Offset(offset) => RegisterRecoveryRule::SavedAt(CfiFormula::FromCfa(*offset)),
                RegisterRule::ValOffset(offset) => RegisterRecoveryRule::Equals(CfiFormula::FromCfa(*offset)),
                RegisterRule::Expression(bytes) => RegisterRecoveryRule::SavedAt(expression(bytes)?),
                RegisterRule::ValExpression(bytes) => RegisterRecoveryRule::Equals(expression(bytes)?),
                _ => RegisterRecoveryRule::Undefined,
            };
            Some((*register, recovery))
        });
        Some(Self {
            function: ElfAddress(entry.initial_address())..ElfAddress(entry.end_address()),
            is_signal_frame: entry.is_signal_trampoline(),
            return_address: entry.cie().return_address_register(),
            cfa,
            registers: registers.collect::<Option<_>>()?,
        })
    }

    fn rule_for_return_address(&self) -> Option<&RegisterRecoveryRule> {
        self.registers.iter().find(|(register, _)| *register == self.return_address).map(|(_, recovery)| recovery)
    }

    /// Whether this is the frame of a thread's entry point, whose CFI marks it by having no return address. On a processor
    /// that passes it in a register, a function without a rule for it still has it there.
    pub fn is_outermost(&self) -> bool {
        self.rule_for_return_address().map_or(PUSHED_BY_CALL > 0, |it| matches!(it, RegisterRecoveryRule::Undefined))
    }

    /// The distance from the CFA to the return address. `None` if that is not on the stack.
    pub fn return_address_offset(&self) -> Option<i64> {
        match self.rule_for_return_address() {
            _ if PUSHED_BY_CALL > 0 => Some(-PUSHED_BY_CALL),
            Some(&RegisterRecoveryRule::SavedAt(CfiFormula::FromCfa(offset))) => Some(offset),
            _ => None,
        }
    }

    /// On Arm, the CFI of glibc's lazy binding leaves out what the PLT has pushed, so its return address lies above the CFA.
    pub fn bytes_above_cfa(&self) -> i64 {
        self.return_address_offset().map_or(0, |offset| (offset + WORD).max(0))
    }

    /// A function that aligns its stack through a spare register keeps a second copy of its return address.
    pub fn copies_return_address(&self) -> bool {
        matches!(self.cfa, CfiFormula::Expression(_))
    }

    pub fn frame_address_formula(self) -> Option<FrameAddressFormula> {
        match self.cfa {
            CfiFormula::FromRegister(register, offset) => Some(FrameAddressFormula::FromRegister(register, offset)),
            CfiFormula::Expression(expression) => Some(FrameAddressFormula::Expression(expression)),
            CfiFormula::FromCfa(_) => None,
        }
    }

    pub fn cfa(
        &self,
        registers: &UnwindRegisters,
        read_word: &mut impl FnMut(Address) -> Option<u64>,
    ) -> Result<Address, StackEndReason> {
        self.cfa.evaluate(registers, None, read_word).map(Address)
    }

    pub fn caller(
        &self,
        cfa: Address,
        registers: &UnwindRegisters,
        read_word: &mut impl FnMut(Address) -> Option<u64>,
    ) -> Result<UnwindRegisters, StackEndReason> {
        let mut caller = UnwindRegisters::default();
        caller.set(STACK_POINTER, Some(cfa.offset(self.bytes_above_cfa()).0));
        for register in CALLEE_SAVED {
            caller.set(register, registers.get(register));
        }
        let mut return_address = registers.get(self.return_address).ok_or(StackEndReason::MissingRegister);
        for (register, recovery) in &self.registers {
            let value = match recovery {
                RegisterRecoveryRule::Undefined => Err(StackEndReason::MissingRegister),
                RegisterRecoveryRule::Equals(formula) => formula.evaluate(registers, Some(cfa), read_word),
                RegisterRecoveryRule::SavedAt(formula) => {
                    formula.evaluate(registers, Some(cfa), read_word).and_then(|at| load(at, read_word))
                }
            };
            if *register == self.return_address {
                return_address = value;
            } else {
                caller.set(*register, value.ok());
            }
        }
        // Only a missing return address is an error here, since the other registers may never be needed.
        caller.set(PROGRAM_COUNTER, Some(without_signature(return_address?).0));
        Ok(caller)
    }
}

fn load(at: u64, read_word: &mut impl FnMut(Address) -> Option<u64>) -> Result<u64, StackEndReason> {
    read_word(Address(at)).ok_or(StackEndReason::UnreadableMemory)
}

impl CfiFormula {
    fn evaluate(
        &self,
        registers: &UnwindRegisters,
        cfa: Option<Address>,
        read_word: &mut impl FnMut(Address) -> Option<u64>,
    ) -> Result<u64, StackEndReason> {
        let value_of = |register| registers.get(register).ok_or(StackEndReason::MissingRegister);
        let expression = match self {
            Self::FromRegister(register, offset) => return Ok(value_of(*register)?.wrapping_add_signed(*offset)),
            Self::FromCfa(offset) => return Ok(cfa.ok_or(StackEndReason::BadFrame)?.offset(*offset).0),
            Self::Expression(expression) => expression.clone(),
        };
        let mut evaluation =
            expression.evaluation(Encoding { address_size: WORD as u8, format: Format::Dwarf32, version: 4 });
        evaluation.set_max_iterations(EXPRESSION_STEP_LIMIT);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa.0);
        }
        let mut progress = evaluation.evaluate();
        loop {
            progress = match progress.map_err(|_| StackEndReason::BadFrame)? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(value_of(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                    let wanted_bytes = u64::MAX >> (64 - 8 * u32::from(size));
                    evaluation.resume_with_memory(Value::Generic(load(address, read_word)? & wanted_bytes))
                }
                _ => return Err(StackEndReason::BadFrame),
            };
        }
        match evaluation.as_result() {
            [gimli::Piece { location: Location::Address { address }, .. }] => Ok(*address),
            _ => Err(StackEndReason::BadFrame),
        }
    }
}
