//! dbgprof explains why a program is slow under cuda-gdb or gdb.
//!
//! The public surface is the command line, the JSON report and the recording. docs/architecture.md maps the modules:
//! each uses only those that are listed before it here.

mod sys;

mod recording;

mod symbols;

mod unwind;

mod host;

mod launch;

mod sample;

mod ledger;

mod privacy;

mod compare;

mod diagnose;

mod report;

mod experiment;

mod ticket;

mod doctor;

mod cli;

#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(test)]
mod properties;

pub use cli::main;
