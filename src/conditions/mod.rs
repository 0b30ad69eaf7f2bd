//! Turns a breakpoint's condition into instructions that the agent of `dbgprof reach` runs inside the program.
//!
//! A condition is split at its outermost `&&`. Each part is compiled for one address of the program, with the variables that the
//! debug info has there. A part that cannot be compiled is left to the debugger. Values are computed as gdb computes them.

mod arithmetic;
mod compile;
mod instructions;
mod kernel_parameters;
mod locations;
mod scope;
mod syntax;
mod tokens;
mod types;

pub use compile::CompiledCondition;
pub use instructions::AddressesInProcess;
pub use scope::Scope;
pub use syntax::Condition;

/// Why a part of a condition has not been compiled.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// Only the debugger can test it, or tell that it is wrong.
    #[error("only the debugger can test it")]
    NeedsDebugger,
    #[error("`{0}` is optimized out there")]
    OptimizedOut(String),
    #[error("{0}")]
    Mistake(String),
}

type Compiled<T> = Result<T, Obstacle>;

trait OrDebugger<T> {
    fn or_debugger(self) -> Compiled<T>;
}

impl<T> OrDebugger<T> for Option<T> {
    fn or_debugger(self) -> Compiled<T> {
        self.ok_or(Obstacle::NeedsDebugger)
    }
}

impl From<gimli::Error> for Obstacle {
    fn from(_: gimli::Error) -> Self {
        Self::NeedsDebugger
    }
}
