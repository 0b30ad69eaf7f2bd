//! The two axes of the ledger.

use serde::Serialize;

/// On whose behalf the time was spent: the outermost CUDA call on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CudaPath {
    Launch,
    Copy,
    Memory,
    Sync,
    Setup,
    Other,
    None,
}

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

    /// Time that says nothing about the program's speed, and is left out of ratios.
    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::Suspended | Self::Prompt | Self::Startup)
    }
}
