//! Everything that is specific to a processor: registers, system calls, breakpoints, decoding and patching of code.
//!
//! Each processor has a folder with the same modules, and the rest of dbgprof uses them as `arch::NAME`. The files beside the
//! folders hold what both have in common. docs/internals/arm.md lists the differences.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod address;
mod call_target;
mod flow;
mod held_arguments;
mod interrupted_calls;
mod patch_types;
mod signal_mask;
mod stack_size;
mod syscall_kinds;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use crate::recording::{ElfAddress, Pid, SignalNumber, Tid};
#[cfg(target_arch = "aarch64")]
pub use aarch64::{
    PROCESSOR, argument_flow, code, code_search, finisher, frame_size, jit_frame, patching, registers, signal_frame,
    syscalls,
};
pub use address::Address;
pub use signal_mask::SignalMask;
#[cfg(target_arch = "x86_64")]
pub use x86_64::{
    PROCESSOR, argument_flow, code, code_search, finisher, frame_size, injection, jit_frame, operands, patching,
    registers, signal_frame, syscalls,
};
