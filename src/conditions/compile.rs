//! Compiles the parts of a condition for one place.

use super::arithmetic::{Value, not};
use super::instructions::{AddressesInProcess, Computation, Operation};
use super::locations::Storage;
use super::obstacle::{Compiled, Obstacle, OrDebugger};
use super::scope::{Object, Scope};
use super::syntax::{Condition, Expression, Language};
use super::types::{Scalar, Type, dimensions_of, member_of};
use crate::symbols::DebugEntry;

/// The address of an element that lies outside the bounds of its array, in a language that has bounds.
const UNREADABLE: Computation = Computation::Constant(0);

#[derive(Clone, Default)]
pub struct CompiledCondition {
    /// The parts that the agent tests.
    parts: Vec<Computation>,
    /// The texts of the others.
    pub for_debugger: Vec<String>,
}

/// An object can still be indexed, or have its address taken.
enum Operand<'d> {
    Object(Object<'d>),
    Value(Value<'d>),
}

impl CompiledCondition {
    /// The error is never [`Obstacle::NeedsDebugger`].
    pub fn of(condition: &Condition, scope: &Scope) -> Result<Self, Obstacle> {
        let mut compiled = Self::default();
        for (text, expression) in condition.parts(scope.language) {
            match expression.or_debugger().and_then(|expression| scope.value(&expression)).map(Value::truth) {
                Ok(part) if part.fits_agents_stack() => compiled.parts.push(part),
                Ok(_) | Err(Obstacle::NeedsDebugger) => compiled.for_debugger.push(text.into()),
                Err(obstacle) => return Err(obstacle),
            }
        }
        Ok(compiled)
    }

    /// Leaves the whole condition to the debugger.
    pub fn none_of(condition: &Condition) -> Self {
        Self { parts: Vec::new(), for_debugger: vec![condition.text.clone()] }
    }

    /// Returns the agent's instructions, and whether they test the whole condition.
    pub fn instructions(&self, addresses: &AddressesInProcess) -> (Vec<[u64; 2]>, bool) {
        let linked: Vec<_> = self.parts.iter().filter(|part| part.instructions(addresses).is_some()).cloned().collect();
        let is_whole = self.for_debugger.is_empty() && linked.len() == self.parts.len();
        let all = linked.into_iter().rev().reduce(|rest, part| part.choice(rest, Computation::Constant(0)));
        (all.unwrap_or(Computation::Constant(1)).instructions(addresses).unwrap_or_default(), is_whole)
    }
}

impl<'d> Scope<'d> {
    fn value(&self, expression: &Expression) -> Compiled<Value<'d>> {
        self.read(self.operand(expression)?)
    }

    fn read(&self, operand: Operand<'d>) -> Compiled<Value<'d>> {
        let Object { name, ty, storage } = match operand {
            Operand::Value(value) => return Ok(value),
            Operand::Object(object) => object,
        };
        let stored = |storage: Storage, scalar: Scalar| {
            storage.read(scalar.size())?.ok_or_else(|| Obstacle::OptimizedOut(name.clone()))
        };
        match (ty, storage) {
            (Type::Scalar(scalar), storage) => Ok(Value::stored(stored(storage, scalar)?, scalar)),
            (Type::Pointer(target) | Type::Reference(target), storage) => {
                Ok(Value::pointer(stored(storage, Scalar::ADDRESS)?, *target))
            }
            (Type::Array(array, indexed), Storage::Memory(address))
                if self.language == Language::C && !self.is_launch() =>
            {
                let is_last = indexed + 1 >= dimensions_of(&array).len();
                Ok(Value::pointer(address, if is_last { Type::of(&array) } else { Type::Array(array, indexed + 1) }))
            }
            (_, Storage::OptimizedOut) => Err(Obstacle::OptimizedOut(name)),
            _ => Err(Obstacle::NeedsDebugger),
        }
    }

    fn operand(&self, expression: &Expression) -> Compiled<Operand<'d>> {
        let narrowest = if self.language == Language::C { Scalar::INT } else { Scalar::LONG };
        let truth = |computation| Value::new(computation, Scalar::INT);
        let value = match expression {
            Expression::Name(name) => return self.variable(&self.spelled(name)),
            Expression::Member(whole, name) => return self.member(self.operand(whole)?, &self.spelled(name)),
            Expression::Call(..) if self.language != Language::Fortran => return Err(Obstacle::NeedsDebugger),
            Expression::Element(array, indexes) | Expression::Call(array, indexes) => {
                return self.element(self.operand(array)?, indexes);
            }
            Expression::Unary("*", pointer) => return self.followed(self.pointee(self.value(pointer)?)?),
            Expression::Unary("&", operand) => match self.operand(operand)? {
                Operand::Object(Object { ty, storage: Storage::Memory(address), .. }) if !self.is_launch() => {
                    Value::pointer(address, ty)
                }
                _ => return Err(Obstacle::NeedsDebugger),
            },
            Expression::Unary("!", operand) => truth(self.value(operand)?.equals_zero()),
            Expression::Unary("-", operand) => self.value(operand)?.negated(narrowest),
            Expression::Unary("~", operand) => {
                self.value(operand)?.combined("^", truth(Computation::Constant(u64::MAX)), narrowest)?
            }
            Expression::Unary(_, operand) => self.value(operand)?,
            &Expression::Literal(bits, scalar) => Value::new(Computation::Constant(bits), scalar),
            Expression::IsNan(operand) => truth(self.value(operand)?.is_nan()),
            &Expression::Cast(scalar, 0, ref operand) => self.value(operand)?.converted(scalar),
            &Expression::Cast(scalar, stars, ref operand) => {
                let target = (1..stars).fold(Type::Scalar(scalar), |inner, _| Type::Pointer(inner.into()));
                Value::pointer(self.value(operand)?.converted(Scalar::ADDRESS).computation, target)
            }
            Expression::Binary(operator @ ("&&" | "||"), left, right) => {
                let (left, right) = (self.value(left)?.truth(), not(self.value(right)?.equals_zero()));
                truth(if *operator == "&&" {
                    left.choice(right, Computation::Constant(0))
                } else {
                    left.choice(Computation::Constant(1), right)
                })
            }
            Expression::Binary(operator, left, right) => {
                self.value(left)?.combined(operator, self.value(right)?, narrowest)?
            }
            Expression::Choice(parts) => {
                let (test, first, second) = (self.value(&parts[0])?, self.value(&parts[1])?, self.value(&parts[2])?);
                // gdb gives the result the type of the side that it has chosen.
                if first.scalar != second.scalar || first.target.is_some() || second.target.is_some() {
                    return Err(Obstacle::NeedsDebugger);
                }
                Value::new(test.truth().choice(first.computation, second.computation), first.scalar)
            }
        };
        Ok(Operand::Value(value))
    }

    fn spelled(&self, name: &str) -> String {
        if self.language == Language::Fortran { name.to_lowercase() } else { name.into() }
    }

    fn variable(&self, name: &str) -> Compiled<Operand<'d>> {
        if let Some(local) = self.local(name) {
            return self.followed(local?);
        }
        if let Some(this) = self.local("this").transpose()?
            && let Type::Pointer(class) = &this.ty
            && let Type::Record(class) = &**class
            && member_of(class, name)?.is_some()
        {
            return self.member(Operand::Object(this), name);
        }
        self.followed(self.global(name)?)
    }

    /// A reference stands for what it refers to.
    fn followed(&self, object: Object<'d>) -> Compiled<Operand<'d>> {
        Ok(Operand::Object(match object.ty {
            Type::Reference(_) => self.pointee(self.read(Operand::Object(object))?)?,
            _ => object,
        }))
    }

    /// A kernel's pointers lead to the GPU's memory.
    fn pointee(&self, pointer: Value<'d>) -> Compiled<Object<'d>> {
        let ty = pointer.target.filter(|_| !self.is_launch()).or_debugger()?;
        Ok(Object { name: String::new(), ty, storage: Storage::Memory(pointer.computation) })
    }

    /// As in gdb, `.` and `->` mean the same.
    fn member(&self, whole: Operand<'d>, name: &str) -> Compiled<Operand<'d>> {
        let (record, whole) = match whole {
            Operand::Object(ref object @ Object { ty: Type::Record(ref record), .. }) => {
                (record.clone(), object.clone())
            }
            Operand::Object(Object { ty: Type::Scalar(_), .. }) => {
                return Err(Obstacle::Mistake(format!("a number has no member `{name}`")));
            }
            pointer => return self.member(Operand::Object(self.pointee(self.read(pointer)?)?), name),
        };
        let Some(member) = member_of(&record, name)? else {
            let has_arrow = member_of(&record, "operator->").is_err();
            let owner = record.name().map_or("the structure".into(), |name| format!("`{name}`"));
            return Err(if has_arrow {
                Obstacle::NeedsDebugger
            } else {
                Obstacle::Mistake(format!("{owner} has no member `{name}`"))
            });
        };
        let (ty, storage) = (Type::of(&member.entry), whole.storage.at(member.bit_offset / 8)?);
        let (Some(bits), &Type::Scalar(scalar)) = (member.bits, &ty) else {
            return self.followed(Object { ty, storage, ..whole });
        };
        let first = member.bit_offset % 8;
        let size =
            [1, 2, 4, 8].into_iter().find(|&size| bits > 0 && first + bits <= 8 * u64::from(size)).or_debugger()?;
        let word = storage.read(size)?.ok_or(Obstacle::OptimizedOut(whole.name))?;
        Ok(Operand::Value(Value::new(
            word.with_constant(Operation::ShiftRightUnsigned, first).narrowed(bits, scalar.is_signed()),
            scalar,
        )))
    }

    fn element(&self, whole: Operand<'d>, indexes: &[Expression]) -> Compiled<Operand<'d>> {
        let index = |expression| Some(self.value(expression)?).filter(|index| index.scalar.is_integer()).or_debugger();
        let indexes = indexes.iter().map(index).collect::<Compiled<Vec<_>>>()?;
        let pointer = match whole {
            Operand::Object(ref object @ Object { ty: Type::Array(ref array, indexed), .. }) => {
                return self.followed(self.array_element(object, array, indexed, indexes)?);
            }
            Operand::Object(slice @ Object { ty: Type::Record(_), .. }) if self.language == Language::Rust => {
                return self.followed(self.slice_element(slice, indexes).map_err(|_| Obstacle::NeedsDebugger)?);
            }
            pointer if self.language == Language::C => pointer,
            _ => return Err(Obstacle::NeedsDebugger),
        };
        let [index] = indexes.try_into().ok().or_debugger()?;
        self.followed(self.pointee(self.read(pointer)?.combined("+", index, Scalar::LONG)?)?)
    }

    fn slice_element(&self, slice: Object<'d>, indexes: Vec<Value<'d>>) -> Compiled<Object<'d>> {
        let [index] = indexes.try_into().ok().or_debugger()?;
        let field = |name| self.read(self.member(Operand::Object(slice.clone()), name)?);
        let is_inside = index.computation.clone().with(Operation::LessUnsigned, field("length")?.computation);
        let pointer = field("data_ptr")?.combined("+", index, Scalar::LONG)?;
        self.pointee(Value { computation: is_inside.choice(pointer.computation, UNREADABLE), ..pointer })
    }

    /// An array of Fortran's can keep its address, its bounds and its strides in a descriptor.
    fn array_element(
        &self,
        whole: &Object<'d>,
        array: &DebugEntry<'d>,
        indexed: usize,
        indexes: Vec<Value>,
    ) -> Compiled<Object<'d>> {
        use Operation::*;
        let descriptor = if let Storage::Memory(address) = &whole.storage { Some(address) } else { None };
        let number = |entry: &DebugEntry, name| {
            entry.own(name).map(|value| self.frame.number(entry, value, descriptor)).transpose()
        };
        let (is_fortran, mut dimensions) = (self.language == Language::Fortran, dimensions_of(array));
        let (count, indexed_now) = (dimensions.len(), indexed + indexes.len());
        if indexed_now > count || (is_fortran && indexed_now < count) {
            return Err(Obstacle::Mistake(format!("the number of indexes of `{}` is {count}", whole.name)));
        }
        // Each dimension gets its index if it has one, and the one whose elements are neighbours comes first.
        let mut given: Vec<_> = std::iter::repeat_n(None, indexed).chain(indexes.into_iter().map(Some)).collect();
        given.resize(count, None);
        if !is_fortran {
            dimensions.reverse();
            given.reverse();
        }
        let (mut offset, mut stride) = (Computation::Constant(0), Type::of(array).size().map(Computation::Constant));
        let mut bounds = Vec::new();
        for (dimension, index) in dimensions.iter().zip(given) {
            let lowest =
                number(dimension, gimli::DW_AT_lower_bound)?.unwrap_or(Computation::Constant(is_fortran.into()));
            stride = number(dimension, gimli::DW_AT_byte_stride)?.or(stride);
            let highest = number(dimension, gimli::DW_AT_upper_bound).ok().flatten();
            let length = number(dimension, gimli::DW_AT_count)?
                .or(highest.map(|highest| highest.with(Subtract, lowest.clone()).with_constant(Add, 1)));
            if let Some(index) = index {
                let position = index.computation.with(Subtract, lowest);
                if let Some(length) = length.clone().filter(|_| self.language != Language::C) {
                    bounds.push(position.clone().with(LessUnsigned, length));
                }
                offset = offset.with(Add, position.with(Multiply, stride.clone().or_debugger()?));
            }
            stride = stride.zip(length).map(|(stride, length)| stride.with(Multiply, length));
        }
        let checked =
            |address| bounds.into_iter().fold(address, |address, is_inside| is_inside.choice(address, UNREADABLE));
        let storage = match (number(array, gimli::DW_AT_data_location)?.or(descriptor.cloned()), offset) {
            (Some(start), offset) => Storage::Memory(checked(start.with(Add, offset))),
            (None, Computation::Constant(offset)) => whole.storage.clone().at(offset)?,
            (None, _) if matches!(whole.storage, Storage::OptimizedOut) => Storage::OptimizedOut,
            (None, _) => return Err(Obstacle::NeedsDebugger),
        };
        let ty = if indexed_now < count { Type::Array(array.clone(), indexed_now) } else { Type::of(array) };
        Ok(Object { name: whole.name.clone(), ty, storage })
    }
}
