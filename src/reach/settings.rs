//! What the user has asked `dbgprof reach` for.

use crate::cpp_names::FunctionPattern;
use crate::host::InstalledDebugger;
use crate::launch::TargetProgram;
use regex::bytes::Regex;
use std::num::NonZeroU64;

pub struct ReachSettings {
    pub program: TargetProgram,
    pub debugger: InstalledDebugger,
    pub target: Option<CountedTarget>,
    /// With a target, counting starts after the first line that matches.
    pub after_output: Option<Regex>,
    /// Only processes of this rank can meet a trigger.
    pub rank: Option<u32>,
    /// The debugger runs these after the hand-over.
    pub commands: Vec<String>,
    pub is_batch: bool,
}

/// A function or a kernel, and which of its calls or launches is wanted.
pub struct CountedTarget {
    pub pattern: FunctionPattern,
    pub hit: NonZeroU64,
}

impl ReachSettings {
    /// The agent looks for the awaited line, or for the message with which the driver waits.
    pub fn watches_writes(&self) -> bool {
        self.after_output.is_some() || self.debugs_kernels()
    }

    pub(super) fn debugs_kernels(&self) -> bool {
        self.debugger.description.debugs_kernels()
    }
}
