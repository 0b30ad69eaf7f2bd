//! One file per cause, with its id, its evidence and its remedies. docs/causes.md describes each.
//!
//! To add a cause, write its file, declare it here, and put its `find` function into [`ALL`].

pub mod allocator_churn;
pub mod api_errors;
pub mod autostep;
pub mod backend_calls;
pub mod breakpoint;
pub mod breakpoint_resetting;
pub mod catchpoint;
pub mod cpu_contention;
pub mod debugger_commands;
pub mod debugger_scripts;
pub mod debugger_stops;
pub mod debuginfod;
pub mod device_breakpoint;
pub mod device_debug_build;
pub mod fork_churn;
pub mod gpu_sharing;
pub mod jit_registration;
pub mod launch_blocking;
pub mod launch_events;
pub mod launch_overhead;
pub mod library_loads;
pub mod longer_gpu_waits;
pub mod managed_memory;
pub mod module_loads;
pub mod page_faults;
pub mod page_migrations;
pub mod process_record;
pub mod ptx_jit;
pub mod remote_files;
pub mod sanitizer;
pub mod signals;
pub mod spin_wait;
pub mod stepping;
pub mod symbol_loading;
pub mod thread_churn;
pub mod watchpoint;

use super::{CauseId, EntriesLeftToDiagnose, Finding};

/// The causes are tried in this order. Each sees only the time that those before it have left, so that no second is
/// claimed twice. A specific cause must come before a general one that would select the same entries.
pub(super) const ALL: &[fn(&mut EntriesLeftToDiagnose) -> Option<Finding>] = &[
    api_errors::find,
    launch_events::find,
    module_loads::find,
    jit_registration::find,
    library_loads::find,
    symbol_loading::find,
    debuginfod::find,
    remote_files::find,
    breakpoint_resetting::find,
    stepping::find,
    process_record::find,
    autostep::find,
    device_breakpoint::find,
    breakpoint::find,
    watchpoint::find,
    catchpoint::find,
    signals::find,
    thread_churn::find,
    fork_churn::find,
    debugger_scripts::find,
    debugger_commands::find,
    debugger_stops::find,
    cpu_contention::find,
    ptx_jit::find,
    managed_memory::find,
    page_faults::find,
    sanitizer::find,
    launch_blocking::find,
    allocator_churn::find,
    launch_overhead::find,
    backend_calls::find,
    gpu_sharing::find,
    longer_gpu_waits::find,
    page_migrations::find,
    device_debug_build::find,
    spin_wait::find,
];

/// Users take these for the debugger's doing, although the run alone has them too.
pub const ON_THE_GPU: [CauseId; 3] = [gpu_sharing::ID, page_migrations::ID, device_debug_build::ID];
