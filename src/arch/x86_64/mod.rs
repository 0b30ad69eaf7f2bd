//! The x86-64 processor.

pub mod argument_flow;
pub mod code;
pub mod code_search;
pub mod finisher;
pub mod frame_size;
pub mod injection;
pub mod jit_frame;
pub mod operands;
pub mod patching;
pub mod registers;
pub mod signal_frame;
pub mod syscalls;

pub const PROCESSOR: crate::recording::Processor = crate::recording::Processor::X64;
