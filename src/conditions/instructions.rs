//! What a condition computes, as a tree and as the instructions of the agent's `conditions.c`.

use crate::arch::{Address, ElfAddress};
use gimli::Register;

/// The size of the agent's stack of values.
const DEEPEST_STACK: usize = 32;

/// `enum operation` of conditions.c is the same list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    End,
    Constant,
    Register,
    VectorRegister,
    KernelParameters,
    Load,
    Jump,
    JumpIfZero,
    FloatToDouble,
    DoubleToFloat,
    IntegerToDouble,
    DoubleToInteger,
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideUnsigned,
    Remainder,
    RemainderUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    /// The right operand is the number of upper bits that get the sign.
    ExtendSign,
    Equal,
    Less,
    LessUnsigned,
    AddDoubles,
    SubtractDoubles,
    MultiplyDoubles,
    DivideDoubles,
    EqualDoubles,
    LessDoubles,
}

/// Each value has 64 bits.
#[derive(Clone, Debug, PartialEq)]
pub enum Computation {
    Constant(u64),
    InModule(ElfAddress),
    /// The address of a global variable. The executable's copy of it comes before the module's own.
    Global {
        symbol: String,
        own: Option<ElfAddress>,
    },
    Register(Register),
    /// One of the two lowest words.
    VectorRegister {
        index: u16,
        word: u64,
    },
    /// The list of pointers to the arguments of the kernel that is being launched.
    KernelParameters,
    Load {
        size: u8,
        address: Box<Computation>,
    },
    Unary(Operation, Box<Computation>),
    Binary(Operation, Box<Computation>, Box<Computation>),
    Choice(Box<[Computation; 3]>),
}

/// Where one process has what a computation refers to.
pub struct AddressesInProcess<'p> {
    /// Where the module's address zero would be.
    pub bias: Address,
    /// With `true`, the module has the variable itself, and only the executable is asked.
    pub global: &'p dyn Fn(&str, bool) -> Option<Address>,
}

impl Computation {
    pub fn load(self, size: u8) -> Self {
        Self::Load { size, address: self.into() }
    }

    pub fn unary(self, operation: Operation) -> Self {
        match (operation, self) {
            (Operation::IntegerToDouble, Self::Constant(value)) => Self::Constant((value as i64 as f64).to_bits()),
            (Operation::DoubleToFloat, Self::Constant(bits)) => {
                Self::Constant((f64::from_bits(bits) as f32).to_bits().into())
            }
            (Operation::FloatToDouble, Self::Constant(bits)) => {
                Self::Constant(f64::from(f32::from_bits(bits as u32)).to_bits())
            }
            (_, operand) => Self::Unary(operation, operand.into()),
        }
    }

    pub fn with(self, operation: Operation, right: Self) -> Self {
        use Operation::*;
        match (operation, self, right) {
            (Add | ShiftRightUnsigned | ShiftLeft | ExtendSign, left, Self::Constant(0))
            | (Multiply, left, Self::Constant(1)) => left,
            (Add, Self::Constant(left), Self::Constant(right)) => Self::Constant(left.wrapping_add(right)),
            (Subtract, Self::Constant(left), Self::Constant(right)) => Self::Constant(left.wrapping_sub(right)),
            (Multiply, Self::Constant(left), Self::Constant(right)) => Self::Constant(left.wrapping_mul(right)),
            (ExtendSign, Self::Constant(value), Self::Constant(bits)) => {
                Self::Constant(((value << bits) as i64 >> bits) as u64)
            }
            (Add, Self::Binary(Add, left, first), right @ Self::Constant(_)) if matches!(*first, Self::Constant(_)) => {
                left.with(Add, first.with(Add, right))
            }
            (_, left, right) => Self::Binary(operation, left.into(), right.into()),
        }
    }

    pub fn with_constant(self, operation: Operation, right: u64) -> Self {
        self.with(operation, Self::Constant(right))
    }

    pub fn choice(self, if_true: Self, if_false: Self) -> Self {
        Self::Choice(Box::new([self, if_true, if_false]))
    }

    /// Keeps the lowest bits, and fills the others with their sign or with zeros.
    pub fn narrowed(self, bits: u64, is_signed: bool) -> Self {
        match is_signed {
            true => self.with_constant(Operation::ExtendSign, 64 - bits),
            false if bits == 64 || matches!(self, Self::Load { size, .. } if u64::from(size) * 8 <= bits) => self,
            false => self.with_constant(Operation::And, (1 << bits) - 1),
        }
    }

    pub fn fits_agents_stack(&self) -> bool {
        self.depth() < DEEPEST_STACK
    }

    fn depth(&self) -> usize {
        match self {
            Self::Load { address: operand, .. } | Self::Unary(_, operand) => operand.depth(),
            Self::Binary(_, left, right) => left.depth().max(1 + right.depth()),
            Self::Choice(parts) => parts.iter().map(Self::depth).max().unwrap_or(0),
            _ => 1,
        }
    }

    /// The words of each `struct instruction`. `None` if the process lacks a global variable.
    pub fn instructions(&self, addresses: &AddressesInProcess) -> Option<Vec<[u64; 2]>> {
        let mut code = Vec::new();
        self.emit(addresses, &mut code)?;
        code.push(instruction(Operation::End, 0, 0));
        Some(code)
    }

    fn emit(&self, addresses: &AddressesInProcess, code: &mut Vec<[u64; 2]>) -> Option<()> {
        let in_module = |address: ElfAddress| addresses.bias.offset(address.0 as i64);
        let last = match self {
            &Self::Constant(value) => instruction(Operation::Constant, 0, value),
            &Self::InModule(address) => instruction(Operation::Constant, 0, in_module(address).0),
            Self::Global { symbol, own } => {
                instruction(Operation::Constant, 0, (addresses.global)(symbol, own.is_some()).or(own.map(in_module))?.0)
            }
            Self::Register(register) => instruction(Operation::Register, register.0.into(), 0),
            &Self::VectorRegister { index, word } => instruction(Operation::VectorRegister, index.into(), word),
            Self::KernelParameters => instruction(Operation::KernelParameters, 0, 0),
            Self::Load { size, address } => {
                let (base, offset) = match &**address {
                    Self::Binary(Operation::Add, base, offset) if let Self::Constant(offset) = **offset => {
                        (base, offset)
                    }
                    _ => (address, 0),
                };
                base.emit(addresses, code)?;
                instruction(Operation::Load, (*size).into(), offset)
            }
            Self::Unary(operation, operand) => {
                operand.emit(addresses, code)?;
                instruction(*operation, 0, 0)
            }
            Self::Binary(operation, left, right) => {
                left.emit(addresses, code)?;
                match **right {
                    Self::Constant(value) => instruction(*operation, 0, value),
                    _ => right.emit(addresses, code).map(|()| instruction(*operation, 1, 0))?,
                }
            }
            Self::Choice(parts) => {
                let [test, if_true, if_false] = &**parts;
                test.emit(addresses, code)?;
                // The first jump also skips the second.
                for (jump, skipped, more) in [(Operation::JumpIfZero, if_true, 1), (Operation::Jump, if_false, 0)] {
                    let start = code.len();
                    code.push([0; 2]);
                    skipped.emit(addresses, code)?;
                    code[start] = instruction(jump, 0, (code.len() - start - 1 + more) as u64);
                }
                return Some(());
            }
        };
        code.push(last);
        Some(())
    }
}

fn instruction(operation: Operation, detail: u32, value: u64) -> [u64; 2] {
    [operation as u64 | u64::from(detail) << 32, value]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_agent_has_the_same_operations() {
        let source = include_str!("../reach/agent/c/conditions.c");
        let list = source.split_once("enum operation {").unwrap().1.split_once('}').unwrap().0;
        let names: Vec<_> = list.split(',').map(str::trim).collect();
        for (name, operation) in
            [("LOAD", Operation::Load), ("ADD", Operation::Add), ("LESS_DOUBLES", Operation::LessDoubles)]
        {
            assert_eq!(names[operation as usize], name);
        }
        assert!(source.contains(&format!("DEEPEST_STACK {DEEPEST_STACK}\n")));
    }
}
