//! The code and the debugger commands for each event that a reproducer can repeat.

use super::backend_call::BackendCallCost;
use crate::analysis::diagnose::{BreakpointFilter, ReproducerEvent};
use crate::recording::Processor;

impl ReproducerEvent {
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
            Self::BackendCall(kind) => match kind.call().cost {
                BackendCallCost::Work { calls } => Some(calls),
                BackendCallCost::Wait => None,
            },
            _ => None,
        }
    }

    pub fn events(self) -> &'static str {
        match self {
            Self::Launch => "launches of an empty kernel",
            Self::BackendCall(kind) => kind.call().events,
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
            Self::BackendCall(kind) => kind.call().statement,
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
    pub fn commands(self, processor: Processor) -> &'static [&'static str] {
        match self {
            // The kernel's own variables are not known before its module is loaded.
            Self::DeviceBreakpoint(BreakpointFilter::Condition) => &["tbreak visited", "run", "break if value < 0"],
            Self::DeviceBreakpoint(BreakpointFilter::IgnoreCount) => &["break visited", "ignore $bpnum 1000000000"],
            Self::HostStep | Self::HostStepOverCalls | Self::DeviceStep => &["tbreak stepped", "run"],
            Self::Breakpoint => &["break event if counter < 0"],
            Self::HardwareWatchpoint => &["tbreak repeat", "run", "watch counter if counter < 0"],
            Self::SoftwareWatchpoint => &["tbreak repeat", "run", "set can-use-hw-watchpoints 0", "watch unchanged"],
            // getppid, by number since some builds of cuda-gdb know no names.
            Self::Syscall if processor == Processor::Arm64 => &["catch syscall 173", "ignore $bpnum 1000000000"],
            Self::Syscall => &["catch syscall 110", "ignore $bpnum 1000000000"],
            // reboot, which is never called.
            Self::UncaughtSyscall if processor == Processor::Arm64 => &["catch syscall 142"],
            Self::UncaughtSyscall => &["catch syscall 169"],
            Self::Exception => &["catch throw", "ignore $bpnum 1000000000"],
            _ => &[],
        }
    }

    /// How many context switches one event causes.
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
