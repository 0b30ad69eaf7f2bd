//! What the user has asked `dbgprof reach` for.

use crate::arch::patching::HOOKS_DRIVER;
use crate::conditions::Condition;
use crate::cpp_names::FunctionPattern;
use crate::debugger::gdb_hand_over::{location_of_function, location_of_line};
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

/// A function, a kernel or a line, and which of its calls, launches or passes is wanted.
pub struct CountedTarget {
    /// No function fits that of a line.
    pub pattern: FunctionPattern,
    pub line: Option<SourceLine>,
    /// Only the hits for which it holds are counted.
    pub condition: Option<Condition>,
    pub hit: NonZeroU64,
}

pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl SourceLine {
    /// `None` unless the text is `FILE:LINE`.
    pub fn parse(text: &str) -> Option<Self> {
        let (file, line) = text.rsplit_once(':')?;
        Some(Self {
            file: file.trim().trim_matches(['\'', '"']).trim_start_matches("./").into(),
            line: line.trim().parse().ok()?,
        })
    }

    pub fn file_name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }
}

impl CountedTarget {
    /// No program gets this far.
    pub const LAST_HIT: NonZeroU64 = NonZeroU64::new(1 << 62).unwrap();

    /// For the debugger's `break`.
    pub(super) fn location(&self) -> String {
        self.line
            .as_ref()
            .map_or_else(|| location_of_function(&self.pattern.text), |line| location_of_line(&line.file, line.line))
    }
}

impl ReachSettings {
    /// The agent looks for progress, for the awaited line, or for the message with which the driver waits.
    pub fn watches_writes(&self) -> bool {
        self.watches_lines() || self.watches_kernels()
    }

    /// A line that a buffer holds back would be missed.
    pub(super) fn watches_lines(&self) -> bool {
        self.after_output.is_some() || self.stall.is_some()
    }

    /// Whether all launches are watched, and not only those of the target.
    pub(super) fn watches_launches(&self) -> bool {
        self.stall.is_some() || self.watches_kernels()
    }

    pub(super) fn has_own_trigger(&self) -> bool {
        !self.is_other_rank && (self.target.is_some() || self.after_output.is_some())
    }

    /// Whether a kernel or a fault on the GPU can be a trigger.
    pub(super) fn watches_kernels(&self) -> bool {
        HOOKS_DRIVER && self.debugs_kernels()
    }

    pub(super) fn debugs_kernels(&self) -> bool {
        self.debugger.description.debugs_kernels()
    }
}
