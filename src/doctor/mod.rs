//! Finds out what works on this machine. Each feature is really tried, because seccomp, a security module or a missing
//! library can forbid what the settings allow.

mod check;
mod permissions;
mod tools;
mod trial;

use crate::debugger;
use check::{DoctorCheckResult, DoctorCheckStatus};

/// Calls `print` with each result as soon as it is known, and returns whether dbgprof can do its main job.
pub fn run_checks(mut print: impl FnMut(&DoctorCheckResult)) -> bool {
    let mut print_status = |check: DoctorCheckResult| {
        print(&check);
        check.status
    };
    let mut has_debugger = false;
    for debugger in debugger::ALL {
        has_debugger |= print_status(tools::debugger(debugger)) == DoctorCheckStatus::Works && debugger.is_gdb_based();
    }
    print_status(tools::gpu());
    let ptrace = print_status(permissions::ptrace());
    print_status(permissions::attaching());
    if let Some(check) = tools::gpu_attach() {
        print_status(check);
    }
    print_status(permissions::perf_event());
    print_status(tools::libc_symbols());
    has_debugger && ptrace == DoctorCheckStatus::Works
}
