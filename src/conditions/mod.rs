//! Turns a breakpoint's condition into instructions that the agent of `dbgprof reach` runs inside the program.
//!
//! A condition is split at its outermost `&&`. Each part is compiled for one address of the program, with the variables that the
//! debug info has there. A part that cannot be compiled is left to the debugger. Values are computed as gdb computes them.

mod arithmetic;
mod compile;
mod instructions;
mod kernel_parameters;
mod locations;
mod obstacle;
mod outer_names;
mod scope;
mod syntax;
mod tokens;
mod types;

pub use compile::CompiledCondition;
pub use instructions::AddressesInProcess;
pub use obstacle::Obstacle;
pub use scope::Scope;
pub use syntax::Condition;
