//! One file per cause, with all that is known about it. docs/causes.md describes each.
//!
//! To add a cause, write its file and give it a value in the list below.

mod allocator_churn;
mod api_errors;
mod autostep;
mod backend_calls;
mod breakpoint;
mod breakpoint_resetting;
mod catchpoint;
mod cpu_contention;
mod cuda_start;
mod debugger_commands;
mod debugger_deadlock;
mod debugger_scripts;
mod debugger_start;
mod debugger_stops;
mod debuginfod;
mod device_breakpoint;
mod device_debug_build;
mod fork_churn;
mod gpu_sharing;
mod jit_registration;
mod launch_blocking;
mod launch_events;
mod launch_overhead;
mod library_loads;
mod longer_gpu_waits;
mod managed_memory;
mod module_loads;
mod page_faults;
mod page_migrations;
mod process_record;
mod ptx_jit;
mod remote_files;
mod sampling;
mod sanitizer;
mod shorter_gpu_waits;
mod shorter_waits;
mod signals;
mod slower_own_code;
mod spin_wait;
mod stepping;
mod symbol_loading;
mod thread_churn;
mod watchpoint;

use super::cause::Cause;

macro_rules! causes {
    ($($id:ident in $file:ident,)*) => {
        /// Identifies a cause. Its name in kebab case is its `id` in the JSON report, and must not change once it is released.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display, strum::EnumIter)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum CauseId {
            $($id,)*
        }

        impl CauseId {
            pub(super) fn cause(self) -> &'static Cause {
                match self {
                    $(Self::$id => &$file::CAUSE,)*
                }
            }
        }
    };
}

// The first cause that claims an entry gets it. A specific cause must therefore come before a general one that would claim the
// same entries.
causes! {
    Sampling in sampling,
    CudaStart in cuda_start,
    DebuggerDeadlock in debugger_deadlock,
    ApiErrors in api_errors,
    LaunchEvents in launch_events,
    ModuleLoads in module_loads,
    JitRegistration in jit_registration,
    SymbolLoading in symbol_loading,
    LibraryLoads in library_loads,
    Debuginfod in debuginfod,
    RemoteFiles in remote_files,
    DebuggerStart in debugger_start,
    BreakpointResetting in breakpoint_resetting,
    Stepping in stepping,
    ProcessRecord in process_record,
    Autostep in autostep,
    DeviceBreakpoint in device_breakpoint,
    Breakpoint in breakpoint,
    Watchpoint in watchpoint,
    Catchpoint in catchpoint,
    ForkChurn in fork_churn,
    Signals in signals,
    ThreadChurn in thread_churn,
    DebuggerScripts in debugger_scripts,
    DebuggerCommands in debugger_commands,
    DebuggerStops in debugger_stops,
    CpuContention in cpu_contention,
    PtxJit in ptx_jit,
    ManagedMemory in managed_memory,
    PageFaults in page_faults,
    Sanitizer in sanitizer,
    LaunchBlocking in launch_blocking,
    AllocatorChurn in allocator_churn,
    LaunchOverhead in launch_overhead,
    BackendCalls in backend_calls,
    GpuSharing in gpu_sharing,
    PageMigrations in page_migrations,
    DeviceDebugBuild in device_debug_build,
    SpinWait in spin_wait,
    LongerGpuWaits in longer_gpu_waits,
    ShorterGpuWaits in shorter_gpu_waits,
    ShorterWaits in shorter_waits,
    SlowerOwnCode in slower_own_code,
}

impl CauseId {
    /// What the cause is called in the list of smaller causes.
    pub fn name(self) -> &'static str {
        self.cause().name
    }
}
