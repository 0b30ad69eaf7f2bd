//! What the user has asked `dbgprof reach` for.

use crate::cpp_names::FunctionPattern;
use crate::host::InstalledDebugger;
use crate::launch::TargetProgram;
use crate::recording::Record;
use regex::bytes::Regex;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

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
    pub stall: Option<StallLimit>,
    /// As given to `--under`.
    pub under: Option<String>,
    /// Each rank has its own dbgprof, and another rank is the one that the user has asked about.
    pub is_other_rank: bool,
    /// The recording of a stop begins with these, of which the last begins the run.
    pub first_records: Vec<Record>,
}

pub struct StallLimit {
    pub time: Duration,
    /// With one dbgprof for each rank, they tell each other of progress through a file in this folder.
    pub shared_folder: Option<PathBuf>,
}

/// A function or a kernel, and which of its calls or launches is wanted.
pub struct CountedTarget {
    pub pattern: FunctionPattern,
    pub hit: NonZeroU64,
}

impl CountedTarget {
    /// No program gets this far.
    pub const LAST_HIT: NonZeroU64 = NonZeroU64::new(1 << 62).unwrap();
}

impl ReachSettings {
    /// The agent looks for progress, for the awaited line, or for the message with which the driver waits.
    pub fn watches_writes(&self) -> bool {
        self.watches_lines() || self.debugs_kernels()
    }

    /// A line that a buffer holds back would be missed.
    pub(super) fn watches_lines(&self) -> bool {
        self.after_output.is_some() || self.stall.is_some()
    }

    /// Whether all launches are watched, and not only those of the target.
    pub(super) fn watches_launches(&self) -> bool {
        self.stall.is_some() || self.debugs_kernels()
    }

    pub(super) fn has_own_trigger(&self) -> bool {
        !self.is_other_rank && (self.target.is_some() || self.after_output.is_some())
    }

    pub(super) fn debugs_kernels(&self) -> bool {
        self.debugger.description.debugs_kernels()
    }
}
