//! The data model and its file: the only thing that crosses from capture to analysis.
//! docs/internals/recording.md describes the format.

mod code;
mod contents;
mod evidence;
mod gpu;
mod ids;
mod limits;
mod machine;
mod memory_budget;
mod merge;
mod reader;
mod record;
mod records;
mod run;
mod samples;
mod session;
mod signal;
mod stop;
mod table;
mod texts;
mod time;
mod writer;

pub use code::{
    Frame, FrameFunctionNames, FrameId, Function, Module, ModuleId, NvccVersion, SourceLocation, Stack, StackEndReason,
    StackId,
};
pub use contents::{FileDamage, Recording};
pub use evidence::{AutomaticRemedy, DebuggerQuery, ObservedStopKind, PageFaultKind, ProgressCountAtTime};
pub use gpu::{
    GpuBusyTimes, GpuProcess, GpuTimeline, GpuTrace, GpuTraceGap, GpuUsageSnapshot, KERNEL_LIMIT, PageMigrations,
    TracedCopies, TracedKernel, TracedManagedMemory,
};
pub use ids::{ElfAddress, LONGEST_INSTRUCTION, Pid, Tid};
pub use limits::{DEPTH_LIMIT, NAME_LIMIT, THREAD_LIMIT, cut_name};
pub use machine::{MachineFactKind, MachineFactText, PrivateUserAndHostNames, Processor};
pub use memory_budget::MemoryBudget;
#[cfg(any(capture, test, fuzzing))]
pub use reader::read_file;
pub use reader::{RecordingReadError, has_header, read_file_within};
pub use record::Record;
pub use run::{
    DebuggerInvocation, DebuggerKind, EarlyEndReason, FileChecksum, PerfRestriction, Process, ProcessId, ProcessRole,
    ProgramExit, RecordedPythonInfo, Run, RunEnd, RunId, RunSetup, SamplerKind, SamplingObstacle, StopHazard,
    SystemRestriction, Thread,
};
pub use samples::{
    IntervalChange, RunningStackAttempt, Sample, ThreadCounterDeltas, ThreadId, ThreadState, Tick, WaitKind,
};
pub use session::{
    AnnouncedEvents, BreakpointNumber, CommandChange, DebuggerSessionLog, FunctionAndLine, ObservedBreakpoint,
    ObservedBreakpointKind, ObservedCommand, RefusedCommand, StopSignalChange,
};
pub use signal::SignalNumber;
pub use stop::{AttachOutcome, DebuggersGpuAnswer, RecordedLaunch, RecordedStop, StopTrigger};
pub use texts::RecordedTextKind;
pub use time::{Micros, Nanos};
pub use writer::{RecordSink, RecordingWriter, UNFINISHED_SUFFIX, save};

#[cfg(any(test, fuzzing))]
pub use reader::read_lines;
#[cfg(test)]
pub use writer::append;
#[cfg(any(test, fuzzing))]
pub mod builder;
