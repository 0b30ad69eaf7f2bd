//! dbgprof as its users meet it: the real binary, real programs and the real gdb and cuda-gdb.

mod accuracy;
mod debuggers;
mod endings;
mod experiments;
mod findings;
mod gaps;
mod launching;
mod names;
mod refusals;
mod reports;
mod signals;
mod stacks;
mod support;
