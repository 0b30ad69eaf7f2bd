//! dbgprof explains why a program is slow under cuda-gdb or gdb.
//!
//! The public surface is the command line, the JSON report and the recording. Each module uses only those that are
//! listed before it here; `tests/layers.rs` checks that, and docs/internals/architecture.md describes each.
//!
//! The modules marked `capture` make recordings, and are built only for Linux on x86-64 and 64-bit Arm. `build.rs` sets
//! that flag.
#![cfg_attr(not(capture), allow(dead_code, unused_imports, reason = "parts of the shared modules serve only capture"))]
#![cfg_attr(
    target_arch = "aarch64",
    allow(dead_code, reason = "some code serves only what Arm lacks, such as the borrow")
)]

mod recording;

mod text;

mod platform;

mod launchers;

mod cpp_names;

mod cuda;

mod debugger;

#[cfg(capture)]
mod arch;

#[cfg(capture)]
mod linux;

#[cfg(capture)]
mod symbols;

#[cfg(capture)]
mod unwind;

#[cfg(capture)]
mod conditions;

#[cfg(capture)]
mod host;

#[cfg(capture)]
mod launch;

#[cfg(capture)]
mod sample;

#[cfg(capture)]
mod gpu;

#[cfg(capture)]
mod console;

#[cfg(capture)]
mod reach;

mod analysis;

mod privacy;

mod report;

#[cfg(capture)]
mod experiment;

mod ticket;

#[cfg(capture)]
mod doctor;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

#[cfg(test)]
mod properties;

pub use cli::main;
