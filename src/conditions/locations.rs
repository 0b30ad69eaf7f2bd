//! Works out where a variable is at one address of the program, from its DWARF location.

use super::instructions::{Computation, Operation};
use super::obstacle::{Compiled, Obstacle, OrDebugger};
use crate::arch::ElfAddress;
use crate::arch::registers::{RegisterKind, WORD};
use crate::symbols::{DebugEntry, SectionReader};
use crate::unwind::FrameAddressFormula;
use gimli::{AttributeValue, Expression, Register, UnitRef};

/// An expression can double its size with each operation.
const MOST_OPERATIONS: usize = 200;
const MOST_COPIES: usize = 8;

#[derive(Clone)]
pub enum Storage {
    Memory(Computation),
    /// The value itself, of at most one word.
    Value(Computation),
    VectorRegister {
        index: u16,
        offset: u64,
    },
    Bytes(Vec<u8>),
    /// Each with its size.
    Pieces(Vec<(u64, Storage)>),
    OptimizedOut,
}

/// A function's frame while it stands at an address.
#[derive(Clone)]
pub struct Frame<'d> {
    pub address: ElfAddress,
    /// `None` without debug info.
    pub function: Option<DebugEntry<'d>>,
    pub frame_address: Option<FrameAddressFormula>,
}

impl Storage {
    /// What lies at this offset.
    pub fn at(self, offset: u64) -> Compiled<Self> {
        Ok(match self {
            Self::Memory(address) => Self::Memory(address.with_constant(Operation::Add, offset)),
            Self::Value(value) if offset < WORD as u64 => {
                Self::Value(value.with_constant(Operation::ShiftRightUnsigned, 8 * offset))
            }
            Self::Value(_) => return Err(Obstacle::NeedsDebugger),
            Self::VectorRegister { index, offset: first } => Self::VectorRegister { index, offset: first + offset },
            Self::Bytes(bytes) => Self::Bytes(bytes.get(offset as usize..).or_debugger()?.into()),
            Self::Pieces(pieces) => {
                let (mut skipped, mut rest) = (offset, Vec::new());
                for (size, piece) in pieces {
                    if skipped < size {
                        rest.push((size - skipped, piece.at(skipped)?));
                    }
                    skipped = skipped.saturating_sub(size);
                }
                Self::Pieces(rest)
            }
            Self::OptimizedOut => Self::OptimizedOut,
        })
    }

    /// The bits above these bytes can be anything. `None` if they are optimized out.
    pub fn read(self, size: u8) -> Compiled<Option<Computation>> {
        const WORD_SIZE: u64 = WORD as u64;
        Ok(match self {
            Self::Memory(address) => Some(address.load(size)),
            Self::Value(value) => Some(value),
            Self::VectorRegister { index, offset }
                if offset < 2 * WORD_SIZE && offset % WORD_SIZE + u64::from(size) <= WORD_SIZE =>
            {
                let word = Computation::VectorRegister { index, word: offset / WORD_SIZE };
                Some(word.with_constant(Operation::ShiftRightUnsigned, offset % WORD_SIZE * 8))
            }
            Self::VectorRegister { .. } => return Err(Obstacle::NeedsDebugger),
            Self::Bytes(bytes) => {
                let bytes = bytes.get(..size.into()).or_debugger()?;
                Some(Computation::Constant(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))))
            }
            Self::Pieces(pieces) => match pieces.into_iter().next() {
                None | Some((_, Self::OptimizedOut)) => None,
                Some((length, piece)) if length >= size.into() => piece.read(size)?,
                Some(_) => return Err(Obstacle::NeedsDebugger),
            },
            Self::OptimizedOut => None,
        })
    }

    pub fn of_register(register: Register) -> Compiled<Self> {
        Ok(match RegisterKind::of(register).or_debugger()? {
            RegisterKind::General => Self::Value(Computation::Register(register)),
            RegisterKind::Vector(index) => Self::VectorRegister { index, offset: 0 },
        })
    }
}

impl Frame<'_> {
    pub fn storage_of(&self, variable: &DebugEntry) -> Compiled<Storage> {
        if let Some((owner, location)) = variable.attribute(gimli::DW_AT_location) {
            return self.storage_at(&owner, location, None);
        }
        Ok(match variable.attribute(gimli::DW_AT_const_value).map(|(_, value)| value) {
            None => Storage::OptimizedOut,
            Some(AttributeValue::Block(bytes)) => Storage::Bytes(bytes.bytes().into()),
            Some(value) => Storage::Value(Computation::Constant(constant(&value).or_debugger()?)),
        })
    }

    /// For an attribute that is a number or computes one, such as a bound of the array at `object`.
    pub fn number(
        &self,
        owner: &DebugEntry,
        value: AttributeValue<SectionReader>,
        object: Option<&Computation>,
    ) -> Compiled<Computation> {
        if let Some(value) = constant(&value) {
            return Ok(Computation::Constant(value));
        }
        if let Some(variable) = owner.follow(value.clone()) {
            let size =
                super::types::Type::of(&variable).size().and_then(|size| u8::try_from(size).ok()).or_debugger()?;
            return Ok(self.storage_of(&variable)?.read(size)?.or_debugger()?.narrowed(8 * u64::from(size), true));
        }
        match self.storage_at(owner, value, object)? {
            Storage::Memory(value) | Storage::Value(value) => Ok(value),
            _ => Err(Obstacle::NeedsDebugger),
        }
    }

    fn storage_at(
        &self,
        owner: &DebugEntry,
        location: AttributeValue<SectionReader>,
        object: Option<&Computation>,
    ) -> Compiled<Storage> {
        if let Some(expression) = location.exprloc_value() {
            return self.evaluate(expression, owner.unit(), object);
        }
        let (address, mut list) = (self.address.0, owner.unit().attr_locations(location)?.or_debugger()?);
        let is_at_entry = self.function.as_ref().and_then(DebugEntry::start) == Some(self.address);
        while let Some(gimli::LocationListEntry { range, data }) = list.next()? {
            // gdb takes an empty range only at a function's entry.
            if (range.begin..range.end).contains(&address) || (is_at_entry && range.begin == address) {
                return self.evaluate(data, owner.unit(), object);
            }
        }
        Ok(Storage::OptimizedOut)
    }

    fn base(&self) -> Compiled<Computation> {
        let function = self.function.as_ref().or_debugger()?;
        // Without a function, a base that refers to itself ends in an error.
        Self { function: None, ..self.clone() }.number(
            function,
            function.own(gimli::DW_AT_frame_base).or_debugger()?,
            None,
        )
    }

    fn canonical_frame_address(&self, unit: UnitRef<SectionReader>) -> Compiled<Computation> {
        match self.frame_address.clone().or_debugger()? {
            FrameAddressFormula::FromRegister(register, offset) => Ok(register_plus(register, offset)?),
            FrameAddressFormula::Expression(expression) => {
                match (Self { frame_address: None, ..self.clone() }).evaluate(expression, unit, None)? {
                    Storage::Memory(address) => Ok(address),
                    _ => Err(Obstacle::NeedsDebugger),
                }
            }
        }
    }

    fn evaluate(
        &self,
        expression: Expression<SectionReader>,
        unit: UnitRef<SectionReader>,
        object: Option<&Computation>,
    ) -> Compiled<Storage> {
        use gimli::Operation as Step;
        let (mut steps, mut stack, mut pieces) =
            (expression.operations(unit.encoding()), Vec::<Computation>::new(), Vec::new());
        // The last step has said where the value is. Otherwise the stack has its address.
        let mut found = None;
        // Values with a type of their own can be floats, and are only passed on.
        let (mut is_typed, mut copies) = (false, 0);
        let end = |found: Option<Storage>, stack: &mut Vec<_>| {
            found.or(stack.pop().map(Storage::Memory)).unwrap_or(Storage::OptimizedOut)
        };
        for _ in 0..MOST_OPERATIONS {
            let Some(step) = steps.next()? else {
                return Ok(if pieces.is_empty() { end(found, &mut stack) } else { Storage::Pieces(pieces) });
            };
            let mut pop = || stack.pop().filter(|_| !is_typed).or_debugger();
            let pushed = match step {
                Step::Address { address } => Computation::InModule(ElfAddress(address)),
                Step::AddressIndex { index } => Computation::InModule(ElfAddress(unit.address(index)?)),
                Step::UnsignedConstant { value } => Computation::Constant(value),
                Step::SignedConstant { value } => Computation::Constant(value as u64),
                Step::RegisterOffset { register, offset, base_type } => {
                    is_typed |= base_type.0 != 0;
                    register_plus(register, offset)?
                }
                Step::FrameOffset { offset } => self.base()?.with_constant(Operation::Add, offset as u64),
                Step::CallFrameCFA => self.canonical_frame_address(unit)?,
                Step::PushObjectAddress => object.or_debugger()?.clone(),
                Step::Deref { size: size @ (1 | 2 | 4 | 8), base_type, space: false } => {
                    let loaded = pop()?.load(size);
                    is_typed |= base_type.0 != 0;
                    loaded
                }
                Step::PlusConstant { value } => pop()?.with_constant(Operation::Add, value),
                Step::Neg => Computation::Constant(0).with(Operation::Subtract, pop()?),
                Step::Not => pop()?.with_constant(Operation::Xor, u64::MAX),
                Step::Pick { index } if copies < MOST_COPIES => {
                    copies += 1;
                    stack.iter().rev().nth(index.into()).or_debugger()?.clone()
                }
                Step::Swap => {
                    let (top, below) = (pop()?, pop()?);
                    stack.push(top);
                    below
                }
                Step::Register { .. } | Step::ImplicitValue { .. } | Step::StackValue => {
                    found = Some(match step {
                        Step::Register { register } => Storage::of_register(register)?,
                        Step::ImplicitValue { data } => Storage::Bytes(data.bytes().into()),
                        _ => Storage::Value(stack.pop().or_debugger()?),
                    });
                    continue;
                }
                Step::Piece { size_in_bits, bit_offset: None } => {
                    pieces.push((size_in_bits / 8, end(found.take(), &mut stack)));
                    is_typed = false;
                    continue;
                }
                Step::Nop | Step::Uninitialized => continue,
                step => {
                    let (right, left) = (pop()?, pop()?);
                    binary(&step, left, right).or_debugger()?
                }
            };
            stack.push(pushed);
        }
        Err(Obstacle::NeedsDebugger)
    }
}

fn binary(step: &gimli::Operation<SectionReader>, left: Computation, right: Computation) -> Option<Computation> {
    use gimli::Operation as Step;
    let (operation, is_swapped, is_negated) = match step {
        Step::Plus => (Operation::Add, false, false),
        Step::Minus => (Operation::Subtract, false, false),
        Step::Mul => (Operation::Multiply, false, false),
        Step::Div => (Operation::Divide, false, false),
        Step::Mod => (Operation::RemainderUnsigned, false, false),
        Step::And => (Operation::And, false, false),
        Step::Or => (Operation::Or, false, false),
        Step::Xor => (Operation::Xor, false, false),
        Step::Shl => (Operation::ShiftLeft, false, false),
        Step::Shr => (Operation::ShiftRightUnsigned, false, false),
        Step::Shra => (Operation::ShiftRight, false, false),
        Step::Eq | Step::Ne => (Operation::Equal, false, *step == Step::Ne),
        Step::Lt | Step::Ge => (Operation::Less, false, *step == Step::Ge),
        Step::Gt | Step::Le => (Operation::Less, true, *step == Step::Le),
        _ => return None,
    };
    let result = if is_swapped { right.with(operation, left) } else { left.with(operation, right) };
    Some(if is_negated { result.with_constant(Operation::Equal, 0) } else { result })
}

fn register_plus(register: Register, offset: i64) -> Compiled<Computation> {
    Ok(Storage::of_register(register)?.read(WORD as u8)?.or_debugger()?.with_constant(Operation::Add, offset as u64))
}

fn constant(value: &AttributeValue<SectionReader>) -> Option<u64> {
    if let AttributeValue::Sdata(signed) = value { Some(*signed as u64) } else { value.udata_value() }
}
