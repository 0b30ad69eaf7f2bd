//! What `dbgprof reach` found at a trigger. The run's samples show the processes that dbgprof did not hold.

use super::{FunctionAndLine, Micros, Pid, SignalNumber, SourceLocation, StackId, ThreadId, Tid};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedStop {
    pub trigger: StopTrigger,
    /// The time from the program's start.
    pub after: Micros,
    /// The process that has met the trigger, or that was chosen for the debugger.
    pub process: Option<Pid>,
    /// `None` for a trigger that the whole job meets.
    pub thread: Option<Tid>,
    /// The stacks of that process, whose threads dbgprof held.
    pub held_stacks: Vec<(ThreadId, StackId)>,
    /// As given to `--under`.
    pub under: Option<String>,
    /// `None` also if the latest launch was a graph's.
    pub last_launch: Option<RecordedLaunch>,
    pub uses_graphs: bool,
    /// Where the assertion is that a kernel has failed.
    pub assertion: Option<SourceLocation>,
    /// `None` if no debugger has been asked about the GPU.
    pub gpu_answer: Option<DebuggersGpuAnswer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopTrigger {
    Crash(SignalNumber),
    /// The program's own handler took the signal, and was about to end the process.
    HandledCrash(SignalNumber),
    GoPanic,
    DeviceException,
    /// The value is the limit.
    Stall(Micros),
    Request,
    /// The value is the number of the call or the launch.
    Call(u64),
    Launch(u64),
    Output,
}

impl StopTrigger {
    pub fn is_of_whole_job(self) -> bool {
        matches!(self, Self::Stall(_) | Self::Request)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Crash(_) | Self::HandledCrash(_) | Self::GoPanic | Self::DeviceException)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedLaunch {
    pub symbol: String,
    /// Demangled, without parameters.
    pub kernel: String,
    /// Among all launches of the process, and among those of the kernel. Both count from 1. They are `None` if dbgprof has not
    /// seen all launches, as with graphs.
    pub number: Option<u64>,
    pub number_of_kernel: Option<u64>,
    /// The thread that made the launch, if it was held.
    pub thread: Option<Tid>,
    /// dbgprof has made the GPU raise any fault of each earlier launch before this one began.
    #[serde(default)]
    pub follows_probes: bool,
}

/// What cuda-gdb said about the GPU while it attached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DebuggersGpuAnswer {
    pub outcome: AttachOutcome,
    pub exception: Option<String>,
    pub kernel: Option<String>,
    /// The innermost first. The last is the kernel's own.
    pub frames: Vec<FunctionAndLine>,
    /// The driver's number for the launch. It also counts the kernels with which the driver copies and sets memory.
    pub grid: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttachOutcome {
    #[default]
    Attached,
    /// The debugger crashed or left before the attach was complete.
    Ended,
    /// dbgprof ended the debugger, which had done nothing for this long.
    Hung(Micros),
}
