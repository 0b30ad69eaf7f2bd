//! The operators of a condition, with the conversions of C.

use super::instructions::{Computation, Operation};
use super::obstacle::{Compiled, Obstacle, OrDebugger};
use super::types::{Scalar, Type};

/// An integer fills all bits with its sign or with zeros, and any float has the bits of a double.
#[derive(Clone)]
pub struct Value<'d> {
    pub computation: Computation,
    pub scalar: Scalar,
    /// Only a pointer has this.
    pub target: Option<Type<'d>>,
}

impl<'d> Value<'d> {
    pub fn new(computation: Computation, scalar: Scalar) -> Self {
        Self { computation, scalar, target: None }
    }

    pub fn pointer(address: Computation, target: Type<'d>) -> Self {
        Self { computation: address, scalar: Scalar::ADDRESS, target: Some(target) }
    }

    /// From the bytes that the program has stored. Only the lowest bits count.
    pub fn stored(bits: Computation, scalar: Scalar) -> Self {
        let computation = match scalar {
            Scalar::Integer { size, is_signed } => bits.narrowed(8 * u64::from(size), is_signed),
            Scalar::Float => bits.unary(Operation::FloatToDouble),
            Scalar::Double => bits,
        };
        Self::new(computation, scalar)
    }

    /// From a result that may have more bits than the type.
    fn rounded(result: Computation, scalar: Scalar) -> Self {
        Self::stored(if scalar == Scalar::Float { result.unary(Operation::DoubleToFloat) } else { result }, scalar)
    }

    pub fn converted(self, scalar: Scalar) -> Self {
        use Operation::*;
        let value = self.computation;
        let result = match (self.scalar.is_integer(), scalar.is_integer()) {
            _ if self.scalar == scalar => return Self::new(value, scalar),
            (true, false) if self.scalar == Scalar::ADDRESS => {
                let upper = value.clone().with_constant(ShiftRightUnsigned, 32).unary(IntegerToDouble);
                let upper = upper.with_constant(MultiplyDoubles, 2f64.powi(32).to_bits());
                upper.with(AddDoubles, value.narrowed(32, false).unary(IntegerToDouble))
            }
            (true, false) => value.unary(IntegerToDouble),
            (false, true) => value.unary(DoubleToInteger),
            _ => value,
        };
        Self::rounded(result, scalar)
    }

    /// One or zero.
    pub fn equals_zero(self) -> Computation {
        self.computation
            .with_constant(if self.scalar.is_integer() { Operation::Equal } else { Operation::EqualDoubles }, 0)
    }

    /// Zero or anything else.
    pub fn truth(self) -> Computation {
        if self.scalar.is_integer() { self.computation } else { not(self.equals_zero()) }
    }

    pub fn is_nan(&self) -> Computation {
        let bits = self.clone().converted(Scalar::Double).computation.with_constant(Operation::And, u64::MAX >> 1);
        Computation::Constant(f64::INFINITY.to_bits()).with(Operation::Less, bits)
    }

    pub fn negated(self, narrowest: Scalar) -> Self {
        let scalar = common_type(self.scalar, self.scalar, narrowest);
        match scalar.is_integer() {
            true => Self::rounded(Computation::Constant(0).with(Operation::Subtract, self.computation), scalar),
            false => Self::new(self.computation.with_constant(Operation::Add, 1 << 63), scalar),
        }
    }

    /// `narrowest` is the integer type to which smaller ones are promoted.
    pub fn combined(self, operator: &str, right: Self, narrowest: Scalar) -> Compiled<Self> {
        use Operation::*;
        if ["+", "-"].contains(&operator) && (self.target.is_some() || right.target.is_some()) {
            return self.moved(operator == "-", right);
        }
        let is_shift = ["<<", ">>"].contains(&operator);
        let scalar = common_type(self.scalar, if is_shift { self.scalar } else { right.scalar }, narrowest);
        let (left, right) = (
            self.converted(scalar).computation,
            right.converted(if is_shift { Scalar::LONG } else { scalar }).computation,
        );
        let by_type = |signed, unsigned, floating| {
            if scalar.is_signed() {
                signed
            } else if scalar.is_integer() {
                unsigned
            } else {
                floating
            }
        };
        let (less, equal) = (by_type(Less, LessUnsigned, LessDoubles), by_type(Equal, Equal, EqualDoubles));
        // A comparison with a NaN is false either way round.
        let at_most = |low: Computation, high: Computation| match scalar.is_integer() {
            true => not(high.with(less, low)),
            false => low.clone().with(less, high.clone()).with(Or, low.with(equal, high)),
        };
        let truth = |computation| Ok(Self::new(computation, Scalar::INT));
        let operation = match operator {
            "==" => return truth(left.with(equal, right)),
            "!=" => return truth(not(left.with(equal, right))),
            "<" => return truth(left.with(less, right)),
            ">" => return truth(right.with(less, left)),
            "<=" => return truth(at_most(left, right)),
            ">=" => return truth(at_most(right, left)),
            "+" => by_type(Add, Add, AddDoubles),
            "-" => by_type(Subtract, Subtract, SubtractDoubles),
            "*" => by_type(Multiply, Multiply, MultiplyDoubles),
            "/" => by_type(Divide, DivideUnsigned, DivideDoubles),
            _ if !scalar.is_integer() => {
                return Err(Obstacle::Mistake(format!("`{operator}` takes integers, and not floats")));
            }
            "%" => by_type(Remainder, RemainderUnsigned, End),
            "&" => And,
            "|" => Or,
            "^" => Xor,
            "<<" => ShiftLeft,
            _ => by_type(ShiftRight, ShiftRightUnsigned, End),
        };
        Ok(Self::rounded(left.with(operation, right), scalar))
    }

    /// A sum or a difference with a pointer.
    fn moved(self, subtracts: bool, right: Self) -> Compiled<Self> {
        let (pointer, other) =
            if self.target.is_some() { (self, right) } else { (!subtracts).then_some((right, self)).or_debugger()? };
        let size = pointer.target.as_ref().and_then(Type::size).filter(|_| other.scalar.is_integer()).or_debugger()?;
        if other.target.is_some() {
            let bytes =
                subtracts.then(|| pointer.computation.with(Operation::Subtract, other.computation)).or_debugger()?;
            return Ok(Self::new(bytes.with_constant(Operation::Divide, size), Scalar::LONG));
        }
        let distance =
            other.computation.with_constant(Operation::Multiply, if subtracts { size.wrapping_neg() } else { size });
        Ok(Self { computation: pointer.computation.with(Operation::Add, distance), ..pointer })
    }
}

pub fn not(truth: Computation) -> Computation {
    truth.with_constant(Operation::Equal, 0)
}

/// In any language but C and C++, gdb computes with `long` and `double`.
pub fn common_type(left: Scalar, right: Scalar, narrowest: Scalar) -> Scalar {
    if !left.is_integer() || !right.is_integer() {
        return if [left, right].contains(&Scalar::Double) || narrowest == Scalar::LONG {
            Scalar::Double
        } else {
            Scalar::Float
        };
    }
    let promoted = |scalar: Scalar| if scalar.size() < narrowest.size() { narrowest } else { scalar };
    std::cmp::max_by_key(promoted(left), promoted(right), |scalar| (scalar.size(), !scalar.is_signed()))
}
