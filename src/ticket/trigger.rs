//! What a reproducer does again and again to bring a finding about. Nothing here takes text from a recording: it only
//! chooses among fixed forms.

use crate::analysis::diagnose::Finding;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::CudaPath;
use crate::debugger::BreakpointKind;
use crate::debugger::DebuggerAnswers;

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
    pub fn of(finding: &Finding, options: &DebuggerAnswers) -> Option<Self> {
        let mostly = |fits: fn(&LedgerEntry) -> bool| {
            let seconds = ranked(finding.entries.iter().map(|entry| (fits(entry), entry.seconds)));
            seconds.first().is_some_and(|&(fits, _)| fits)
        };
        let calls = |name| finding.places.iter().any(|place| place.call.as_deref() == Some(name));
        Some(match finding.id {
            "launch-overhead" | "launch-events" | "launch-blocking" => Self::Launch,
            "allocator-churn" if mostly(|entry| entry.path == CudaPath::Launch) => Self::Launch,
            "api-errors" if calls("cudaDeviceEnablePeerAccess") => Self::FailingPeerAccess,
            "api-errors" => Self::FailingFree,
            "breakpoint" if !mostly(|entry| entry.reason() == Some(StopReason::DeviceBreakpoint)) => Self::Breakpoint,
            "watchpoint" if options.lists(BreakpointKind::SoftwareWatchpoint) == Some(true) => Self::SoftwareWatchpoint,
            "watchpoint" => Self::HardwareWatchpoint,
            "catchpoint" if mostly(|entry| entry.reason() == Some(StopReason::Syscall)) => Self::Syscall,
            "catchpoint" => Self::Exception,
            "signals" => Self::Signal,
            "thread-churn" => Self::Thread,
            "fork-churn" => Self::Fork,
            "library-loads" => Self::Library,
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

    /// One event, in C++.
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

    /// They leave the program stopped at the start of its loop, or not yet started.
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

    /// A finding counts context switches.
    pub fn switches(self) -> f64 {
        match self {
            Self::Launch | Self::Signal | Self::HardwareWatchpoint => 1.0,
            Self::Library => 8.0,
            Self::SoftwareWatchpoint => 20.0,
            _ => 2.0,
        }
    }

    /// For a finding that could not count its events: what one usually takes under the debugger.
    pub fn usual_seconds(self, has_context: bool) -> f64 {
        match self {
            Self::Launch => 60e-6,
            _ if has_context => 0.02 * self.switches(),
            _ => 100e-6 * self.switches(),
        }
    }
}
