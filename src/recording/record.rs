//! The lines of a recording's file.

use super::{
    AnnouncedEvents, CommandChange, DebuggerQuery, Frame, FrameFunctionNames, FrameId, FunctionAndLine, GpuBusyTimes,
    GpuTrace, GpuUsageSnapshot, IntervalChange, MachineFactKind, MachineFactText, Micros, Module, ModuleId,
    NvccVersion, ObservedBreakpoint, PrivateUserAndHostNames, Process, ProcessId, ProgressCountAtTime,
    RecordedPythonInfo, RecordedStop, RefusedCommand, RunEnd, RunSetup, RunningStackAttempt, SamplingObstacle, Stack,
    StopHazard, StopSignalChange, Thread, ThreadId, Tick,
};
use serde::{Deserialize, Serialize};

pub(super) const FORMAT: &str = "dbgprof";
pub(super) const VERSION: u32 = 2;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct FileHeader {
    pub format: String,
    pub version: u32,
    /// The release of dbgprof that wrote the file.
    #[serde(default)]
    pub writer: String,
}

/// Every line after the header. A reader skips a kind that it does not know, so a new kind needs no new version.
/// Modules, frames and stacks take their ids from their order in the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Identity(PrivateUserAndHostNames),
    Probe(MachineFactKind, MachineFactText),
    Module(Module),
    Frame(Frame),
    /// This is a record of its own, so that samples reach the disk without waiting for slow debug info.
    Names(FrameId, FrameFunctionNames),
    /// The module has device code that was built with `-G`.
    DeviceDebug(ModuleId),
    /// The module has an index of its debug info.
    SymbolIndex(ModuleId),
    Nvcc(ModuleId, NvccVersion),
    Stack(Stack),
    /// Begins a run. The records below belong to the latest one.
    Run(RunSetup),
    /// Adds the next process or corrects an earlier one.
    Process(ProcessId, Process),
    Python(ProcessId, RecordedPythonInfo),
    /// Adds the next thread or corrects an earlier one.
    Thread(ThreadId, Thread),
    Tick(Tick),
    Interval(IntervalChange),
    Catch(RunningStackAttempt),
    Obstacle(SamplingObstacle),
    StopHazard(StopHazard),
    DebuggerVersion(String),
    Answer(DebuggerQuery, String),
    Mark(ProgressCountAtTime),
    Gpu(GpuUsageSnapshot),
    GpuBusy(GpuBusyTimes),
    GpuTrace(GpuTrace),
    Command(CommandChange),
    /// Adds or corrects these breakpoints. The list may be empty, to say that dbgprof can read the debugger's list.
    Breakpoints(Vec<ObservedBreakpoint>),
    StopSignal(StopSignalChange),
    RefusedCommand(RefusedCommand),
    DeviceException(FunctionAndLine),
    Announced(AnnouncedEvents),
    /// By this time the debugger had finished a command that ran the program, and that no tick saw.
    MissedCommand(Micros),
    Stop(Box<RecordedStop>),
    End(RunEnd),
}
