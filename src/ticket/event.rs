//! The event that a reproducer repeats in order to cause a finding. Nothing here takes text from a recording: it only
//! chooses among fixed forms.

use super::backend_call::{BackendCall, BackendCallCost};
use crate::analysis::diagnose::{Finding, causes};
use crate::analysis::ledger::{LedgerEntry, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::stop_reasons::StopReason;
use crate::cuda::CudaPath;
use crate::debugger::BreakpointKind;
use crate::recording::{ObservedBreakpoint, ObservedBreakpointKind, Run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReproducerEvent {
    Launch,
    BackendCall(BackendCall),
    DeviceBreakpoint(BreakpointFilter),
    /// One `next` over a line of the host with a loop, or with calls, or over a line of a kernel.
    HostStep,
    HostStepOverCalls,
    DeviceStep,
    FailingFree,
    FailingPeerAccess,
    Breakpoint,
    HardwareWatchpoint,
    SoftwareWatchpoint,
    /// A system call that a catchpoint names. The debugger stops for the others too, and that costs less than half as much.
    Syscall,
    UncaughtSyscall,
    Exception,
    Signal,
    Thread,
    Fork,
    Library,
}

/// What lets the program go on from a breakpoint. In a kernel a condition costs a third more than a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakpointFilter {
    Condition,
    IgnoreCount,
}

/// Whether an entry of the debugger's list fits. It is also true if the list could not be read.
fn may_have_entry(run: &Run, fits: impl Fn(&ObservedBreakpoint) -> bool) -> bool {
    run.session.breakpoints.as_ref().is_none_or(|entries| entries.values().any(fits))
}

/// A single step takes less than this, in seconds. With a CUDA context, a call that `next` steps over takes far more, since
/// cuda-gdb resumes the GPU for it and suspends it again.
const LONGEST_SINGLE_STEP: f64 = 2e-3;

impl ReproducerEvent {
    /// `has_context` says that the debugger had a GPU to suspend.
    pub fn of(finding: &Finding, subject: &RunLedger, stacks: &ClassifiedStacks, has_context: bool) -> Option<Self> {
        let answers = subject.debugger_answers();
        let has_long_stops = finding.seconds > LONGEST_SINGLE_STEP * finding.frequency.count as f64;
        let mostly = |fits: fn(&LedgerEntry) -> bool| {
            let seconds = ranked(finding.entries.iter().map(|entry| (fits(entry), entry.seconds)));
            seconds.first().is_some_and(|&(fits, _)| fits)
        };
        let calls = |name| finding.places.iter().any(|place| place.call.as_deref() == Some(name));
        let is_in_kernel = finding.places.iter().any(|place| place.kernel.is_some())
            || answers.backend_calls("single_step_warp").is_some_and(|steps| steps > 0);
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
            causes::catchpoint::ID if mostly(|entry| entry.reason() == Some(StopReason::Syscall)) => {
                let may_be_hit = |entry: &ObservedBreakpoint| {
                    entry.kind == ObservedBreakpointKind::Catchpoint && (entry.hits > 0 || entry.condition.is_some())
                };
                if may_have_entry(subject.run, may_be_hit) { Self::Syscall } else { Self::UncaughtSyscall }
            }
            causes::catchpoint::ID => Self::Exception,
            causes::backend_calls::ID => Self::BackendCall(BackendCall::of(finding, stacks)?),
            causes::device_breakpoint::ID if may_have_entry(subject.run, |entry| entry.condition.is_some()) => {
                Self::DeviceBreakpoint(BreakpointFilter::Condition)
            }
            causes::device_breakpoint::ID => Self::DeviceBreakpoint(BreakpointFilter::IgnoreCount),
            causes::stepping::ID if is_in_kernel => Self::DeviceStep,
            causes::stepping::ID if has_context && has_long_stops => Self::HostStepOverCalls,
            causes::stepping::ID => Self::HostStep,
            causes::signals::ID => Self::Signal,
            causes::thread_churn::ID => Self::Thread,
            causes::fork_churn::ID => Self::Fork,
            causes::library_loads::ID => Self::Library,
            _ => return None,
        })
    }

    pub fn needs_gpu(self) -> bool {
        self.stops_in_kernel()
            || matches!(self, Self::Launch | Self::BackendCall(_) | Self::FailingFree | Self::FailingPeerAccess)
    }

    pub fn stops_in_kernel(self) -> bool {
        matches!(self, Self::DeviceBreakpoint(_) | Self::DeviceStep)
    }

    pub fn is_step(self) -> bool {
        matches!(self, Self::HostStep | Self::HostStepOverCalls | Self::DeviceStep)
    }

    pub fn is_backend_call(self) -> bool {
        matches!(self, Self::BackendCall(_))
    }

    /// How often to make a call for which the debugger neither stops the thread nor makes it wait. `None` for other events.
    pub fn fixed_count(self) -> Option<u32> {
        match self {
            Self::BackendCall(BackendCall { cost: BackendCallCost::Work { calls }, .. }) => Some(calls),
            _ => None,
        }
    }

    pub fn events(self) -> &'static str {
        match self {
            Self::Launch => "launches of an empty kernel",
            Self::BackendCall(call) => call.events,
            Self::DeviceBreakpoint(BreakpointFilter::Condition) => "launches of a kernel with a conditional breakpoint",
            Self::DeviceBreakpoint(BreakpointFilter::IgnoreCount) => "launches of a kernel with an ignored breakpoint",
            Self::HostStepOverCalls => "steps with `next` over a line of the host that calls functions",
            Self::HostStep => "steps with `next` over a line of the host",
            Self::DeviceStep => "steps with `next` over a line of a kernel",
            Self::FailingFree => "failing calls of cudaFree",
            Self::FailingPeerAccess => "failing calls of cudaDeviceEnablePeerAccess",
            Self::Breakpoint => "calls of a function with a conditional breakpoint",
            Self::HardwareWatchpoint => "stores to a watched variable",
            Self::SoftwareWatchpoint => "single steps under a software watchpoint",
            Self::Syscall => "system calls under a catchpoint",
            Self::UncaughtSyscall => "system calls under a catchpoint for another call",
            Self::Exception => "C++ exceptions under a catchpoint",
            Self::Signal => "signals",
            Self::Thread => "short threads",
            Self::Fork => "short child processes",
            Self::Library => "loads and unloads of a library",
        }
    }

    /// How many events one turn of the reproducer's loop causes.
    pub fn per_turn(self) -> u64 {
        match self {
            Self::Library => 2,
            // The turn's instructions, as GCC compiles it without optimization.
            Self::SoftwareWatchpoint => 12,
            _ => 1,
        }
    }

    /// The C++ statements of one turn.
    pub fn statement(self) -> &'static str {
        match self {
            Self::Launch => "empty<<<1, 32>>>();",
            Self::BackendCall(call) => call.statement,
            Self::DeviceBreakpoint(_) => "visited<<<SIZE, 32>>>(1);\n    cudaDeviceSynchronize();",
            Self::HostStep | Self::HostStepOverCalls => "stepped(&counter);",
            Self::DeviceStep => "stepped<<<1, 32>>>(cells);",
            Self::FailingFree => "int on_host;\n    cudaFree(&on_host);\n    cudaGetLastError();",
            Self::FailingPeerAccess => "cudaDeviceEnablePeerAccess(0, 0);\n    cudaGetLastError();",
            Self::Breakpoint | Self::HardwareWatchpoint | Self::SoftwareWatchpoint => "counter = counter + 1;",
            Self::Syscall | Self::UncaughtSyscall => "getppid();",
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
            // The kernel's own variables are not known before its module is loaded.
            Self::DeviceBreakpoint(BreakpointFilter::Condition) => &["tbreak visited", "run", "break if value < 0"],
            Self::DeviceBreakpoint(BreakpointFilter::IgnoreCount) => &["break visited", "ignore $bpnum 1000000000"],
            Self::HostStep | Self::HostStepOverCalls | Self::DeviceStep => &["tbreak stepped", "run"],
            Self::Breakpoint => &["break event if counter < 0"],
            Self::HardwareWatchpoint => &["tbreak repeat", "run", "watch counter if counter < 0"],
            Self::SoftwareWatchpoint => &["tbreak repeat", "run", "set can-use-hw-watchpoints 0", "watch unchanged"],
            // getppid, by number since some builds of cuda-gdb know no names.
            Self::Syscall => &["catch syscall 110", "ignore $bpnum 1000000000"],
            // reboot, which is never called.
            Self::UncaughtSyscall => &["catch syscall 169"],
            Self::Exception => &["catch throw", "ignore $bpnum 1000000000"],
            _ => &[],
        }
    }

    /// How many context switches one event causes. Those are what a finding counts.
    pub fn context_switches(self) -> f64 {
        match self {
            Self::Launch | Self::BackendCall(_) | Self::Signal | Self::HardwareWatchpoint => 1.0,
            Self::SoftwareWatchpoint => 1.0,
            Self::Library => 4.0,
            _ => 2.0,
        }
    }

    /// What one event usually takes under the debugger. It is used where the finding has no count.
    pub fn usual_seconds(self, has_context: bool) -> f64 {
        match self {
            Self::Launch | Self::BackendCall(_) => 60e-6,
            Self::DeviceStep => 0.15,
            _ if has_context => 0.02 * self.context_switches(),
            _ => 100e-6 * self.context_switches(),
        }
    }
}
