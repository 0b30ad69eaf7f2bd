//! What was seen of one run: its processes and threads, and their states over time.

use super::{Micros, StackId};
use crate::sys::signals::SignalNumber;
use crate::sys::wait::Termination;
use crate::sys::{Pid, Tid};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

super::table_id!(ProcessId);
super::table_id!(ThreadId);

#[derive(Clone, Debug)]
pub struct Run {
    pub start: RunStart,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub ticks: Vec<Tick>,
    pub catches: Vec<Catch>,
    pub obstacles: BTreeSet<Obstacle>,
    pub debugger_version: Option<String>,
    /// `None` if the recording stops short.
    pub end: Option<RunEnd>,
}

impl Run {
    pub fn new(start: RunStart) -> Self {
        Self {
            start,
            processes: Vec::new(),
            threads: Vec::new(),
            ticks: Vec::new(),
            catches: Vec::new(),
            obstacles: BTreeSet::new(),
            debugger_version: None,
            end: None,
        }
    }

    pub fn wall(&self) -> Micros {
        let last_tick = self.ticks.last().map(|tick| tick.at);
        self.end.as_ref().map(|end| end.at).max(last_tick).unwrap_or_default()
    }

    /// Whether the run was not followed to its own end.
    pub fn is_cut(&self) -> bool {
        self.end.as_ref().is_none_or(|end| end.cut.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SamplerKind {
    Ptrace,
    Passive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunStart {
    /// The program and its arguments as the user gave them.
    pub command: Vec<String>,
    /// The debugger that dbgprof put the program under.
    pub under: Option<Debugger>,
    /// In a parallel job.
    pub rank: Option<u32>,
    pub sampler: SamplerKind,
    /// The mean time between ticks.
    pub interval: Micros,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Debugger {
    /// As given to `--under`.
    pub name: String,
    /// As given to `--ex`.
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunEnd {
    pub at: Micros,
    /// `None` if a debugger ended without telling how the program did.
    pub exit: Option<Exit>,
    pub cut: Option<Cut>,
    /// Sampling signals that the debugger or the program got to see.
    pub leaked_signals: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Code(u8),
    Signal(SignalNumber),
}

impl From<Termination> for Exit {
    fn from(termination: Termination) -> Self {
        match termination {
            Termination::Exited(code) => Self::Code(code),
            Termination::Killed(signal) => Self::Signal(signal),
        }
    }
}

/// Why a run was not followed to its own end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cut {
    Duration,
    Interrupted(SignalNumber),
    /// With cuda-gdb's name for it.
    DeviceException(String),
}

/// Something that kept dbgprof from taking stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    PtraceDenied,
    /// The tracer is not a debugger that can be borrowed.
    ForeignTracer,
    /// The program blocks or handles the signal that a borrow needs.
    SignalInUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DebuggerKind {
    Gdb,
    CudaGdb,
    /// Any other tracer.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Nothing marks it as part of the debugging machinery.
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
    /// What it was before its `execve`, or else what forked it.
    pub origin: Option<ProcessId>,
    pub executable: String,
    pub role: Role,
    /// Whether it was seen with a tracer other than dbgprof.
    pub traced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: Tid,
    pub name: String,
}

/// What a thread that is not running waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    /// Another thread's or a child's end.
    Join,
    /// A lock, a condition or a semaphore.
    Lock,
    /// Input, a signal or a timer.
    Event,
    /// A debugger's next command.
    User,
    /// The kernel's own work, such as a disk or a driver; or it could not be read in time.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// On a CPU or waiting for one.
    Running,
    Asleep(Wait),
    /// Stopped by a debugger, in this wait or else at work.
    Held(Option<Wait>),
    /// In the spare system-call stop that a borrow leaves behind.
    Observed,
    /// Stopped by job control.
    Suspended,
    Gone,
}

/// A thread at a tick. The state and the stack hold until the thread's next sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "PackedSample", into = "PackedSample")]
pub struct Sample {
    pub thread: ThreadId,
    pub state: State,
    /// Of a thread that is not running. Those of running threads come as a [`Catch`].
    pub stack: Option<StackId>,
    /// Time on a CPU since its last sample.
    pub ran: Micros,
    /// Time waiting for a CPU since its last sample.
    pub queued: Micros,
}

/// Samples are most of a recording, so they are written as arrays.
type PackedSample = (ThreadId, State, Option<StackId>, Micros, Micros);

impl From<PackedSample> for Sample {
    fn from((thread, state, stack, ran, queued): PackedSample) -> Self {
        Self { thread, state, stack, ran, queued }
    }
}

impl From<Sample> for PackedSample {
    fn from(sample: Sample) -> Self {
        (sample.thread, sample.state, sample.stack, sample.ran, sample.queued)
    }
}

/// One look at all threads. It lists only those that changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tick {
    pub at: Micros,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
}

/// A try at the stack of a running thread.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Catch {
    pub at: Micros,
    pub thread: ThreadId,
    pub stack: Option<StackId>,
    /// How long dbgprof kept the thread stopped.
    pub held: Micros,
}
