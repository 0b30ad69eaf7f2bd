//! Finds out what works on this machine. Each feature is really tried, because seccomp, a security module or a missing
//! library can forbid what the settings allow.

mod check;
mod rights;
mod tools;
mod trial;

use crate::debugger;
use check::{Check, Health};

/// Calls `print` with each result as soon as it is known, and returns whether dbgprof can do its main job.
pub fn examine(mut tell: impl FnMut(&Check)) -> bool {
    let mut made = |check: Check| {
        tell(&check);
        check.health
    };
    let mut has_debugger = false;
    for debugger in debugger::ALL {
        has_debugger |= made(tools::debugger(debugger)) == Health::Works && debugger.is_gdb_based();
    }
    made(tools::gpu());
    let ptrace = made(rights::ptrace());
    made(rights::attaching());
    made(rights::perf_event());
    made(tools::libc_symbols());
    has_debugger && ptrace == Health::Works
}
