//! The cost axis of the ledger. The other axis is [`crate::cuda::CudaPath`].

use crate::analysis::stacks::StackClassification;
use serde::Serialize;

/// What a thread's time was spent on. Where two costs fit, the earlier one here is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cost {
    /// dbgprof took no samples.
    Unsampled,
    /// Job control stopped the program.
    Suspended,
    /// The debugger waited for its user.
    Prompt,
    /// The debugger started or ended, without the program running.
    Startup,
    /// dbgprof stopped the thread to read its stack.
    Observer,
    /// The debugger worked on a command while the program stood.
    Command,
    /// The debugger held the thread.
    Stopped,
    /// The thread was ready to run and waited for a CPU.
    Queued,
    Allocator,
    /// The thread ran or waited in the debugger's code inside the program.
    Backend,
    /// The thread slept anywhere else.
    Blocked,
    /// The thread ran in the CUDA driver or runtime.
    Driver,
    /// The thread ran in any other code.
    Own,
    /// The thread ran, and no stack shows where.
    Unknown,
}

impl Cost {
    pub const ALL: [Self; 14] = [
        Self::Unsampled,
        Self::Suspended,
        Self::Prompt,
        Self::Startup,
        Self::Observer,
        Self::Command,
        Self::Stopped,
        Self::Queued,
        Self::Allocator,
        Self::Backend,
        Self::Blocked,
        Self::Driver,
        Self::Own,
        Self::Unknown,
    ];

    /// The cost of a thread that runs or sleeps on this stack.
    pub fn on_stack(stack: &StackClassification, is_running: bool) -> Self {
        match stack {
            StackClassification { in_allocator: true, .. } => Self::Allocator,
            StackClassification { in_backend: true, .. } => Self::Backend,
            _ if !is_running => Self::Blocked,
            StackClassification { in_driver: true, .. } => Self::Driver,
            _ => Self::Own,
        }
    }

    /// Whether this time says nothing about the program's speed, and so is left out of ratios.
    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::Suspended | Self::Prompt | Self::Startup)
    }
}
