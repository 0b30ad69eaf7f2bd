//! The 64-bit Arm processor.

pub mod argument_flow;
pub mod code;
pub mod code_search;
pub mod finisher;
pub mod frame_size;
mod instruction;
pub mod jit_frame;
pub mod patching;
pub mod registers;
pub mod signal_frame;
pub mod syscalls;

pub const PROCESSOR: crate::recording::Processor = crate::recording::Processor::Arm64;
