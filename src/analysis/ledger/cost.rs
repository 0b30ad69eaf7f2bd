//! The two axes of the ledger.

use crate::analysis::stacks::StackClass;
use serde::Serialize;

/// Doing what. Where two fit, the earlier wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cost {
    Unsampled,
    Suspended,
    Prompt,
    Startup,
    Observer,
    Stopped,
    Queued,
    Allocator,
    Backend,
    Blocked,
    Driver,
    Own,
    Unknown,
}

impl Cost {
    pub const ALL: [Self; 13] = [
        Self::Unsampled,
        Self::Suspended,
        Self::Prompt,
        Self::Startup,
        Self::Observer,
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
    pub fn on_stack(stack: &StackClass, is_running: bool) -> Self {
        match stack {
            StackClass { in_allocator: true, .. } => Self::Allocator,
            StackClass { in_backend: true, .. } => Self::Backend,
            _ if !is_running => Self::Blocked,
            StackClass { in_driver: true, .. } => Self::Driver,
            _ => Self::Own,
        }
    }

    /// Time that says nothing about the program's speed, and is left out of ratios.
    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::Suspended | Self::Prompt | Self::Startup)
    }
}
