//! One entry of a ledger: the time that one stack spent on one cost.

use super::{Cost, RunPart};
use crate::analysis::stops::{Stop, StopReason, StopSource};
use crate::cuda::CudaPath;
use crate::recording::{Micros, PageFaultKind, StackId};

#[derive(Clone, Copy, Debug)]
pub struct LedgerEntry {
    pub path: CudaPath,
    pub cost: Cost,
    pub stack: Option<StackId>,
    pub detail: Option<LedgerEntryDetail>,
    /// For a library's thread that works for a call of the user's, the stack of the thread that waits in that call.
    pub requested_by: Option<StackId>,
    pub part: RunPart,
    pub seconds: f64,
    /// About how many times the thread was stopped or went to sleep here.
    pub switches: f64,
    /// The seconds, divided by the interval that held while they were sampled.
    pub samples: f64,
    /// The first and the last tick that were booked here.
    pub first_tick: Micros,
    pub last_tick: Micros,
}

/// What tells the entries of one part of a run apart. The fields are those of [`LedgerEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LedgerEntryKey {
    pub path: CudaPath,
    pub cost: Cost,
    pub stack: Option<StackId>,
    pub detail: Option<LedgerEntryDetail>,
    pub requested_by: Option<StackId>,
}

impl LedgerEntryKey {
    /// Whether the time can be a wait for the GPU. A copy waits for the kernels before it, and so does a launch once the
    /// driver's queue is full.
    pub fn waits_in_driver(&self) -> bool {
        matches!(self.path, CudaPath::Sync | CudaPath::Copy | CudaPath::Launch | CudaPath::Memory)
            && matches!(self.cost, Cost::Driver | Cost::Blocked)
    }
}

/// What else is known about an entry's time, beside its path, cost and stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LedgerEntryDetail {
    Stop(Stop),
    Fault(PageFaultKind),
    /// Waits for a CPU that were too long to be the wake-ups of threads that hand work to each other.
    Contention,
    /// No thread of the program was seen, as before its start and while the kernel ends it.
    NoThread,
    /// A wait for the end of another thread or of a child.
    Join,
    /// The thread ran between frequent stops that had this reason.
    BetweenStops(StopReason),
    /// The same, at an instruction that traps each time. The thread was in the kernel, on its way into or out of a stop.
    AtTrap(StopReason),
}

impl LedgerEntry {
    pub fn key(&self) -> LedgerEntryKey {
        let Self { path, cost, stack, detail, requested_by, .. } = *self;
        LedgerEntryKey { path, cost, stack, detail, requested_by }
    }

    pub fn reason(&self) -> Option<StopReason> {
        if let Some(LedgerEntryDetail::Stop(stop)) = self.detail { Some(stop.reason) } else { None }
    }

    /// The entry with this many times its seconds, switches and samples.
    pub fn times(&self, factor: f64) -> Self {
        Self {
            seconds: self.seconds * factor,
            switches: self.switches * factor,
            samples: self.samples * factor,
            ..*self
        }
    }

    /// The reason of a stop while the program runs. That includes the wait for a CPU after the stop.
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.reason().filter(|_| self.cost != Cost::Startup)
    }

    pub fn has_inferred_reason(&self) -> bool {
        matches!(self.detail, Some(LedgerEntryDetail::Stop(Stop { source: StopSource::Inferred, .. })))
    }

    pub fn waits_in_driver(&self) -> bool {
        self.key().waits_in_driver()
    }

    pub fn is_launch_wait(&self) -> bool {
        self.path == CudaPath::Launch && self.cost == Cost::Backend
    }

    pub fn is_page_fault(&self) -> bool {
        matches!(self.detail, Some(LedgerEntryDetail::Fault(_)))
    }

    /// The stack that caused the time. For a thread that was stopped along with another, that is the other's stack.
    pub fn causing_stack(&self) -> Option<StackId> {
        if let Some(LedgerEntryDetail::Stop(stop)) = self.detail { stop.stack.or(self.stack) } else { self.stack }
    }
}
