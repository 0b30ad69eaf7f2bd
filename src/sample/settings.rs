//! The options that say how a run is sampled.

use crate::linux::perf_event::PerfPrivilegeScope;
use std::time::Duration;

/// When running threads are stopped for their stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopPolicy {
    Never,
    WithinBudget,
    AtEveryTick,
}

#[derive(Clone, Copy, Debug)]
pub struct SamplerSettings {
    pub interval: Duration,
    /// Whether a long and busy run is recorded with fewer ticks.
    pub may_thin_ticks: bool,
    pub stops: StopPolicy,
    /// If this is set, only the threads that perf_event cannot sample are stopped.
    pub perf: Option<PerfPrivilegeScope>,
    /// The time from the start of a run to its first tick.
    pub delay: Duration,
}
