//! Holds every `unsafe` block and everything that is specific to x86-64, behind safe functions.
#![allow(unsafe_code)]

pub mod argument_flow;
pub mod code;
pub mod code_search;
pub mod continue_at_exit;
pub mod cuda_driver;
pub mod frame_size;
mod ids;
pub mod injection;
pub mod jit_frame;
mod libc_version;
pub mod mapped_file;
pub mod memory;
pub mod operands;
pub mod patching;
pub mod perf_event;
pub mod ptrace;
pub mod registers;
pub mod scheduling;
pub mod secure_mode;
pub mod signals;
pub mod spawn;
pub mod syscalls;
pub mod tracing;
pub mod wait;

pub use crate::recording::{ElfAddress, Pid, Tid};
pub use ids::Address;
pub use libc_version::libc_version;
