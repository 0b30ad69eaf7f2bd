//! Everything that is specific to a processor: registers, system calls, breakpoints, decoding and patching of code.
//!
//! Each processor has a folder with the same modules, and the rest of dbgprof uses them as `arch::NAME`.
#![allow(unsafe_code)]

mod address;
mod signal_mask;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use crate::recording::{ElfAddress, Pid, SignalNumber, Tid};
pub use address::Address;
pub use signal_mask::SignalMask;
#[cfg(target_arch = "x86_64")]
pub use x86_64::{
    argument_flow, code, code_search, finisher, frame_size, injection, jit_frame, operands, patching, registers,
    signal_frame, syscalls,
};
