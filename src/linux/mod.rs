//! The kernel's interfaces, behind safe functions: tracing, waiting, signals, memory, /proc and perf_event.
#![allow(unsafe_code)]

pub mod continue_at_exit;
pub mod cuda_driver;
pub mod embedded_code;
pub mod front;
#[cfg(target_arch = "aarch64")]
mod hidden_call;
mod ids;
mod libc_version;
pub mod mapped_file;
pub mod memory;
mod pages;
pub mod perf_event;
pub mod procfs;
pub mod ptrace;
pub mod scheduling;
pub mod secure_mode;
pub mod shared_memory;
pub mod signals;
pub mod spawn;
pub mod wait;
pub mod whole_calls;

pub use crate::arch::{Address, ElfAddress, Pid, Tid};
pub use libc_version::libc_version;
pub use pages::page_size;
