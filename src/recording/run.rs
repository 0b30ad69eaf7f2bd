//! What was seen of one run: how it began and ended, and its processes and threads.

use super::Processor;
use super::table::table_id;
use super::{AutomaticRemedy, DebuggerQuery, GpuUsageSnapshot, Micros, ProgressCountAtTime, RunningStackAttempt, Tick};
use super::{DebuggerSessionLog, GpuBusyTimes, GpuTrace, IntervalChange, Pid, RecordedStop, SignalNumber, Tid};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

table_id!(
    /// An index into [`super::Recording::runs`].
    RunId
);
table_id!(
    /// An index into [`Run::processes`].
    ProcessId
);

#[derive(Clone, Debug)]
pub struct Run {
    pub start: RunSetup,
    pub processes: Vec<Process>,
    /// The processes in which a Python interpreter was found.
    pub python: BTreeMap<ProcessId, RecordedPythonInfo>,
    pub threads: Vec<Thread>,
    pub ticks: Vec<Tick>,
    /// In order of time. Before the first, the interval is that of `start`.
    pub interval_changes: Vec<IntervalChange>,
    pub stack_captures: Vec<RunningStackAttempt>,
    pub obstacles: BTreeSet<SamplingObstacle>,
    pub stop_hazards: BTreeSet<StopHazard>,
    pub debugger_version: Option<String>,
    pub answers: BTreeMap<DebuggerQuery, String>,
    pub progress_marks: Vec<ProgressCountAtTime>,
    pub gpus: Vec<GpuUsageSnapshot>,
    pub gpu_busy_times: Vec<GpuBusyTimes>,
    /// `None` if the run was not traced.
    pub gpu_trace: Option<GpuTrace>,
    pub session: DebuggerSessionLog,
    /// Only `dbgprof reach` records one.
    pub stop: Option<Box<RecordedStop>>,
    /// `None` if the recording stops short.
    pub end: Option<RunEnd>,
}

impl Run {
    pub fn new(start: RunSetup) -> Self {
        Self {
            start,
            processes: Vec::new(),
            python: BTreeMap::new(),
            threads: Vec::new(),
            ticks: Vec::new(),
            interval_changes: Vec::new(),
            stack_captures: Vec::new(),
            obstacles: BTreeSet::new(),
            stop_hazards: BTreeSet::new(),
            debugger_version: None,
            answers: BTreeMap::new(),
            progress_marks: Vec::new(),
            gpus: Vec::new(),
            gpu_busy_times: Vec::new(),
            gpu_trace: None,
            session: DebuggerSessionLog::default(),
            stop: None,
            end: None,
        }
    }

    pub fn wall(&self) -> Micros {
        let last_tick = self.ticks.last().map(|tick| tick.at);
        self.end.as_ref().map(|end| end.at).max(last_tick).unwrap_or_default()
    }

    /// The mean time between the ticks around this moment, and the moment after which it has held.
    pub fn interval_at(&self, at: Micros) -> IntervalChange {
        let earlier = &self.interval_changes[..self.interval_changes.partition_point(|change| change.after < at)];
        earlier.last().copied().unwrap_or(IntervalChange { after: Micros(0), interval: self.start.interval })
    }

    /// The longest interval in this stretch of seconds.
    pub fn longest_interval(&self, stretch: &Range<f64>) -> Micros {
        let at_start = self.interval_at(Micros((stretch.start * 1e6) as u64)).interval;
        let within = self.interval_changes.iter().filter(|change| stretch.contains(&change.after.seconds()));
        within.map(|change| change.interval).fold(at_start, Micros::max)
    }

    /// The longest interval in this stretch, without those that together hold for less than `brief_share` of it.
    pub fn longest_lasting_interval(&self, stretch: &Range<f64>, brief_share: f64) -> Micros {
        let first = IntervalChange { after: Micros(0), interval: self.start.interval };
        let ends = self.interval_changes.iter().map(|change| change.after.seconds()).chain([f64::INFINITY]);
        let mut parts: Vec<_> = (std::iter::once(&first).chain(&self.interval_changes).zip(ends))
            .map(|(change, end)| (change.interval, end.min(stretch.end) - change.after.seconds().max(stretch.start)))
            .filter(|&(_, seconds)| seconds > 0.0)
            .collect();
        parts.sort_by_key(|&(interval, _)| std::cmp::Reverse(interval));
        let mut left = brief_share * (stretch.end - stretch.start);
        let lasting = parts.into_iter().find(|(_, seconds)| {
            left -= seconds;
            left <= 0.0
        });
        lasting.map_or(self.start.interval, |(interval, _)| interval)
    }

    /// `None` unless the program ended by itself, and it is known how.
    pub fn own_exit(&self) -> Option<ProgramExit> {
        self.end.as_ref().filter(|end| end.cut.is_none())?.exit
    }

    /// Whether the run was not followed from its start to its own end.
    pub fn is_cut(&self) -> bool {
        self.start.attached_to.is_some() || self.end.as_ref().is_none_or(|end| end.cut.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SamplerKind {
    Perf,
    Ptrace,
    Passive,
}

/// Why perf_event could not be used in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PerfRestriction {
    Refused,
    LockedMemory,
    /// It may sample only user space.
    NoKernelTime,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSetup {
    /// The program and its arguments as the user gave them.
    pub command: Vec<String>,
    /// The debugger that dbgprof put the program under.
    pub under: Option<DebuggerInvocation>,
    /// The process that `attach` was given. The command is then its own, or its debugger's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attached_to: Option<Pid>,
    /// The process's rank in a parallel job.
    pub rank: Option<u32>,
    #[serde(default)]
    pub processor: Processor,
    pub sampler: SamplerKind,
    /// `None` also if perf_event was not wanted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub perf_limit: Option<PerfRestriction>,
    /// The mean time between ticks, until an [`IntervalChange`].
    pub interval: Micros,
    /// `--delay`. Before it, only a debugger's start is sampled.
    #[serde(default)]
    pub delay: Micros,
    /// The pattern of `--progress`.
    pub progress: Option<String>,
    /// The remedy that this run tries.
    pub trial: Option<AutomaticRemedy>,
    /// The run fills the caches for those after it, and is not compared with the debugged run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_warm_up: bool,
    /// The indexes of the words of `command` whose values named existing files when the run began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_arguments: Vec<usize>,
    /// `None` if no other run is compared with this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program_checksum: Option<FileChecksum>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub restrictions: BTreeSet<SystemRestriction>,
}

/// The CRC-32 of a file's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChecksum(pub u32);

/// A property of the machine or the sandbox that limits which stacks any process can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SystemRestriction {
    /// `/proc/PID/stat` has zeros for a process's addresses, as under gVisor.
    HiddenAddresses,
    /// `process_vm_readv` fails even on dbgprof's own memory.
    NoMemoryReads,
    /// Yama's `ptrace_scope` is 2, so tracing needs CAP_SYS_PTRACE.
    YamaAdminOnly,
    /// Yama's `ptrace_scope` is 3, so nobody may trace.
    YamaNoTracing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DebuggerInvocation {
    /// As given to `--under`.
    pub name: String,
    /// As given to `--ex`.
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunEnd {
    pub at: Micros,
    /// `None` if a debugger ended without telling how the program did.
    pub exit: Option<ProgramExit>,
    pub cut: Option<EarlyEndReason>,
    /// Sampling signals that the debugger or the program got to see.
    pub leaked_signals: u32,
    /// Samples of perf_event that found their ring buffer full.
    #[serde(default)]
    pub lost_samples: u64,
    /// How long the program and dbgprof were suspended together, which left a gap between ticks.
    #[serde(default)]
    pub suspended: Micros,
    /// The CPU time that dbgprof used while the program had a thread ready for each CPU.
    #[serde(default)]
    pub competing_cpu_time: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProgramExit {
    Code(u8),
    Signal(SignalNumber),
}

/// Why a run was not followed to its own end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EarlyEndReason {
    Duration,
    Interrupted(SignalNumber),
    /// A kernel failed. The text is cuda-gdb's name for the exception.
    DeviceException(String),
}

/// Something that kept dbgprof from taking stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SamplingObstacle {
    /// The process that dbgprof attached to is another user's.
    OtherUser,
    /// Yama lets only an ancestor trace a process.
    Yama,
    PtraceDenied,
    /// The tracer is not a debugger under which dbgprof can stop a running thread.
    ForeignTracer,
    /// The program blocks or handles the signal that a borrow needs.
    SignalInUse,
    /// There was no locked memory or descriptor for a thread's perf_event, so it was stopped instead.
    OutOfRings,
    /// A thread's stack was deeper than perf_event copies, so it was stopped instead.
    DeepStacks,
    /// Some threads were not sampled.
    TooManyThreads,
}

/// Why a stop could have changed what the program does, so that dbgprof did without some stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopHazard {
    /// LeakSanitizer traces the program's threads itself, and fails if it meets one of dbgprof's stops.
    LeakChecker,
    /// The process had no room for the code that finishes an interrupted system call.
    NoFinisher,
    /// A thread made a system call whose rest cannot be made by a second call.
    UnfinishableCall,
    /// A seccomp filter of the program's own could end it for a call of the code that finishes an interrupted one.
    SeccompFilter,
    /// The program may cancel a thread, whose destructors would not run if it were finishing an interrupted call.
    Cancellation,
}

impl SamplingObstacle {
    pub fn forbids_all_stacks(self) -> bool {
        matches!(self, Self::OtherUser | Self::Yama | Self::PtraceDenied)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DebuggerKind {
    Gdb,
    CudaGdb,
    /// compute-sanitizer, which traces nothing.
    Sanitizer,
    /// Any other tracer.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProcessRole {
    /// Nothing shows that it is a debugger or works for one.
    Ordinary,
    Debugger(DebuggerKind),
    /// A debugger's child on its way to becoming the program.
    Starting,
    /// A debugger's agent, such as cuda-gdb's NvDebugAgent.
    Helper,
}

/// A process between two calls of `execve`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: Pid,
    /// The entry that the process had before its `execve`, or else that of the process that forked it.
    pub origin: Option<ProcessId>,
    pub executable: String,
    pub role: ProcessRole,
    /// Whether it was seen with a tracer other than dbgprof.
    pub traced: bool,
    /// compute-sanitizer has its libraries in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sanitized: bool,
    /// Only the variables that affect speed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// The debugger has told its driver to wait for each kernel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks_launches: bool,
    /// Its rank in a parallel job. The children of a rank have it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// When its main thread was last seen to have written anything. Only a rank that outlives the sampling has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_write: Option<Micros>,
}

impl Process {
    pub fn is_debugged(&self) -> bool {
        self.traced || self.is_sanitized
    }
}

/// The CPython interpreter of a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedPythonInfo {
    /// Such as `3.12.4`, or `3.13.1t` for a build without the GIL. Before 3.11 it has two numbers only.
    pub version: String,
    /// If dbgprof does not know the version, the process's stacks are native only.
    pub has_frames: bool,
    /// The path as it was given on the command line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The name after `-m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: Tid,
    pub name: String,
}
