//! The facts that support a finding. `report/evidence.rs` puts each into words.

use crate::analysis::gpu::TimeLostToOtherProcesses;
use crate::recording::{ObservedBreakpoint, PageMigrations};

/// Times are in seconds, and shares are fractions of one.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// A fact without a figure, as a whole sentence.
    Observation(&'static str),
    /// What the same work took in the run without a debugger.
    TimeAlone(f64),
    /// The debugger's own work. A part that is too small to mention is `None`.
    DebuggerWork {
        before_program_runs: Option<f64>,
        while_program_is_held: Option<f64>,
    },
    /// The entries of `info breakpoints` that fit the finding.
    ListedBreakpoints(Vec<String>),
    /// The entries of the debugger's list that cause the finding, the most costly first.
    BreakpointCosts(Vec<BreakpointCost>),
    /// The commands that hold most of the finding, the slowest first.
    Commands(Vec<String>),
    /// The functions through which the allocator was called, each with its share.
    AllocatorEntryPoints {
        shares: Vec<(String, f64)>,
        is_called_by_driver: bool,
    },
    /// How many CPUs the threads could have used and how many they got, and the mean wait for one.
    CpuShortage {
        wanted: f64,
        got: f64,
        wait: f64,
    },
    RanWhileProgramWasHeld(DebuggerProcessBusyShare),
    /// This environment variable is 1, which makes each launch wait for its kernel.
    LaunchesBlockedBy(&'static str),
    /// The debugger reported that these options, which act at each launch, were on.
    LaunchOptionsOn(Vec<&'static str>),
    /// The debugger was not asked, but the stops look like those of one of these options.
    LaunchOptionsSuspected(Vec<&'static str>),
    /// The share of launch time in the debugger's backend, and the process that ran meanwhile.
    LaunchTimeInBackend {
        share: f64,
        helper: Option<DebuggerProcessBusyShare>,
    },
    LaunchTimeAlone(f64),
    TimeInSanitizer(f64),
    CudaCallTimeAlone(f64),
    /// The sanitizer's added time for each launch, and whether preparing the launch can explain it.
    SanitizerCostOfLaunch {
        seconds: f64,
        is_per_launch: bool,
    },
    /// Kernels, each with its share of all launches.
    MostLaunched(Vec<(String, f64)>),
    /// How long the kernels and copies take without a debugger.
    GpuWorkTime(f64),
    SharedGpu(TimeLostToOtherProcesses),
    PageMigrations(PageMigrations),
    /// The file whose debug info is read has an index already.
    HasSymbolIndex(String),
}

/// A debugger or its helper process, and the share of some time for which it was running.
#[derive(Clone, Debug, PartialEq)]
pub struct DebuggerProcessBusyShare {
    /// `None` for the debugger itself.
    pub helper_name: Option<String>,
    pub share: f64,
}

/// An entry of the debugger's list, and its part of a finding. The seconds are `None` where they cannot be told.
#[derive(Clone, Debug, PartialEq)]
pub struct BreakpointCost {
    pub breakpoint: ObservedBreakpoint,
    pub seconds: Option<f64>,
}
