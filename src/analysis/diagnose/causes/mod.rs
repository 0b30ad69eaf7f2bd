//! One file per cause: its evidence, its words and its remedies. docs/causes.md describes each.

mod allocator_churn;
mod api_errors;
mod breakpoint;
mod catchpoint;
mod cpu_contention;
mod debugger_stops;
mod debuginfod;
mod device_debug_build;
mod fork_churn;
mod gpu_sharing;
mod jit_registration;
mod launch_blocking;
mod launch_events;
mod launch_overhead;
mod library_loads;
mod managed_memory;
mod module_loads;
mod page_faults;
mod ptx_jit;
mod sanitizer;
mod signals;
mod spin_wait;
mod symbol_loading;
mod thread_churn;
mod watchpoint;

use super::unclaimed::UnclaimedTime;
use super::{Finding, Note};
use crate::analysis::ledger::RunLedger;
use crate::recording::Recording;

/// No second is claimed twice: each cause sees only what those before it have left.
pub const ALL: &[fn(&mut UnclaimedTime) -> Option<Finding>] = &[
    api_errors::find,
    launch_events::find,
    module_loads::find,
    jit_registration::find,
    library_loads::find,
    symbol_loading::find,
    debuginfod::find,
    breakpoint::find,
    watchpoint::find,
    catchpoint::find,
    signals::find,
    thread_churn::find,
    fork_churn::find,
    debugger_stops::find,
    cpu_contention::find,
    ptx_jit::find,
    managed_memory::find,
    page_faults::find,
    sanitizer::find,
    launch_blocking::find,
    allocator_churn::find,
    launch_overhead::find,
    spin_wait::find,
];

/// Facts whose seconds the host cannot see.
pub fn gpu_notes(recording: &Recording, subject: &RunLedger) -> impl Iterator<Item = Note> {
    [gpu_sharing::note(subject.run), device_debug_build::note(recording)].into_iter().flatten()
}
