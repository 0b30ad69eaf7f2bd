//! The event that a reproducer repeats in order to cause a finding. Nothing here takes text from a recording: it only
//! chooses among fixed forms.

use crate::analysis::diagnose::{Finding, causes};
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::CudaPath;
use crate::debugger::{BreakpointKind, DebuggerSettingsAndBreakpoints};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReproducerEvent {
    Launch,
    FailingFree,
    FailingPeerAccess,
    Breakpoint,
    HardwareWatchpoint,
    SoftwareWatchpoint,
    Syscall,
    Exception,
    Signal,
    Thread,
    Fork,
    Library,
}

impl ReproducerEvent {
    pub fn of(finding: &Finding, answers: &DebuggerSettingsAndBreakpoints) -> Option<Self> {
        let mostly = |fits: fn(&LedgerEntry) -> bool| {
            let seconds = ranked(finding.entries.iter().map(|entry| (fits(entry), entry.seconds)));
            seconds.first().is_some_and(|&(fits, _)| fits)
        };
        let calls = |name| finding.places.iter().any(|place| place.call.as_deref() == Some(name));
        Some(match finding.id {
            causes::launch_overhead::ID | causes::launch_events::ID | causes::launch_blocking::ID => Self::Launch,
            causes::allocator_churn::ID if mostly(|entry| entry.path == CudaPath::Launch) => Self::Launch,
            causes::api_errors::ID if calls("cudaDeviceEnablePeerAccess") => Self::FailingPeerAccess,
            causes::api_errors::ID => Self::FailingFree,
            causes::breakpoint::ID if !mostly(|entry| entry.reason() == Some(StopReason::DeviceBreakpoint)) => {
                Self::Breakpoint
            }
            causes::watchpoint::ID if answers.lists(BreakpointKind::SoftwareWatchpoint) == Some(true) => {
                Self::SoftwareWatchpoint
            }
            causes::watchpoint::ID => Self::HardwareWatchpoint,
            causes::catchpoint::ID if mostly(|entry| entry.reason() == Some(StopReason::Syscall)) => Self::Syscall,
            causes::catchpoint::ID => Self::Exception,
            causes::signals::ID => Self::Signal,
            causes::thread_churn::ID => Self::Thread,
            causes::fork_churn::ID => Self::Fork,
            causes::library_loads::ID => Self::Library,
            _ => return None,
        })
    }

    pub fn needs_gpu(self) -> bool {
        matches!(self, Self::Launch | Self::FailingFree | Self::FailingPeerAccess)
    }

    pub fn events(self) -> &'static str {
        match self {
            Self::Launch => "launches of an empty kernel",
            Self::FailingFree => "failing calls of cudaFree",
            Self::FailingPeerAccess => "failing calls of cudaDeviceEnablePeerAccess",
            Self::Breakpoint => "calls of a function with a conditional breakpoint",
            Self::HardwareWatchpoint | Self::SoftwareWatchpoint => "stores to a watched variable",
            Self::Syscall => "system calls under a catchpoint",
            Self::Exception => "C++ exceptions under a catchpoint",
            Self::Signal => "signals",
            Self::Thread => "short threads",
            Self::Fork => "short child processes",
            Self::Library => "loads of a library",
        }
    }

    /// The C++ statements that cause one event.
    pub fn statement(self) -> &'static str {
        match self {
            Self::Launch => "empty<<<1, 32>>>();",
            Self::FailingFree => "int on_host;\n    cudaFree(&on_host);\n    cudaGetLastError();",
            Self::FailingPeerAccess => "cudaDeviceEnablePeerAccess(0, 0);\n    cudaGetLastError();",
            Self::Breakpoint | Self::HardwareWatchpoint | Self::SoftwareWatchpoint => "counter = counter + 1;",
            Self::Syscall => "getppid();",
            Self::Exception => "try { throw 0; } catch (int) {}",
            Self::Signal => "signal(SIGALRM, SIG_IGN);\n    raise(SIGALRM);",
            Self::Thread => "std::thread([] {}).join();",
            Self::Fork => "if (fork() == 0) _exit(0);\n    wait(nullptr);",
            Self::Library => "if (void *library = dlopen(\"libresolv.so.2\", RTLD_NOW)) dlclose(library);",
        }
    }

    /// The debugger commands that the event needs. They leave the program not yet started, or stopped before its loop.
    pub fn commands(self) -> &'static [&'static str] {
        match self {
            Self::Breakpoint => &["break event if counter < 0"],
            Self::HardwareWatchpoint => &["tbreak repeat", "run", "watch counter if counter < 0"],
            Self::SoftwareWatchpoint => {
                &["tbreak repeat", "run", "set can-use-hw-watchpoints 0", "watch counter if counter < 0"]
            }
            // getppid, by number since some builds of cuda-gdb know no names.
            Self::Syscall => &["catch syscall 110", "ignore $bpnum 1000000000"],
            Self::Exception => &["catch throw", "ignore $bpnum 1000000000"],
            _ => &[],
        }
    }

    /// How many context switches one event causes. Those are what a finding counts.
    pub fn context_switches(self) -> f64 {
        match self {
            Self::Launch | Self::Signal | Self::HardwareWatchpoint => 1.0,
            Self::Library => 8.0,
            Self::SoftwareWatchpoint => 20.0,
            _ => 2.0,
        }
    }

    /// What one event usually takes under the debugger. It is used where the finding has no count.
    pub fn usual_seconds(self, has_context: bool) -> f64 {
        match self {
            Self::Launch => 60e-6,
            _ if has_context => 0.02 * self.context_switches(),
            _ => 100e-6 * self.context_switches(),
        }
    }
}
