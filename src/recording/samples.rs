//! The states of a run's threads over time.

use super::table::table_id;
use super::{Micros, ObservedStopKind, PageFaultKind, StackId};
use serde::{Deserialize, Serialize};

table_id!(
    /// An index into a run's threads.
    ThreadId
);

/// What a thread that is not running waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WaitKind {
    /// Another thread's or a child's end.
    Join,
    /// A lock, a condition or a semaphore.
    Lock,
    /// Input, a signal or a timer.
    Event,
    /// A debugger's next command.
    User,
    /// A page of memory to be faulted in.
    Fault,
    /// The kernel's own work, such as a disk or a driver; or it could not be read in time.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ThreadState {
    /// On a CPU or waiting for one.
    Running,
    Asleep(WaitKind),
    /// Stopped by a debugger, with the wait that the stop interrupted. `None` if the thread was running.
    Held(Option<WaitKind>),
    /// In the extra system-call stop that dbgprof causes when it reads a debugged thread's stack.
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
    pub state: ThreadState,
    /// The stack of a thread that is not running. A running thread's stack comes in a [`RunningStackAttempt`].
    pub stack: Option<StackId>,
    pub growth: ThreadCounterDeltas,
    pub trap: Option<ObservedStopKind>,
}

/// What a thread has done since its last sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ThreadCounterDeltas {
    pub ran: Micros,
    /// Time waiting for a CPU.
    pub queued: Micros,
    /// How often it was given a CPU.
    pub timeslices: u64,
    pub page_faults: u64,
}

impl std::ops::AddAssign for ThreadCounterDeltas {
    fn add_assign(&mut self, other: Self) {
        self.ran += other.ran;
        self.queued += other.queued;
        self.timeslices = self.timeslices.saturating_add(other.timeslices);
        self.page_faults = self.page_faults.saturating_add(other.page_faults);
    }
}

/// Samples are most of a recording, so they are written as arrays.
#[derive(Serialize, Deserialize)]
struct PackedSample(
    ThreadId,
    ThreadState,
    Option<StackId>,
    Micros,
    Micros,
    #[serde(default)] u64,
    #[serde(default)] u64,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<ObservedStopKind>,
);

impl From<PackedSample> for Sample {
    fn from(PackedSample(thread, state, stack, ran, queued, timeslices, page_faults, trap): PackedSample) -> Self {
        Self { thread, state, stack, growth: ThreadCounterDeltas { ran, queued, timeslices, page_faults }, trap }
    }
}

impl From<Sample> for PackedSample {
    fn from(Sample { thread, state, stack, growth, trap }: Sample) -> Self {
        Self(thread, state, stack, growth.ran, growth.queued, growth.timeslices, growth.page_faults, trap)
    }
}

/// One round of sampling all threads. It lists only those that changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tick {
    pub at: Micros,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Sample>,
}

/// The mean time between the ticks that follow. A long and busy run is recorded with fewer ticks than it began with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntervalChange {
    pub after: Micros,
    pub interval: Micros,
}

/// One attempt to read the stack of a running thread.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RunningStackAttempt {
    pub at: Micros,
    pub thread: ThreadId,
    pub stack: Option<StackId>,
    /// How long dbgprof kept the thread stopped.
    pub held: Micros,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<PageFaultKind>,
    /// The thread had been waiting for a CPU, so the stack shows where it was preempted rather than where it works.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_queued: bool,
}
