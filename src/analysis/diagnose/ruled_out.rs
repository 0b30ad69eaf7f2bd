//! The causes that users often suspect, where they were measured and found small.

use super::cause::DebuggersReport;
use super::causes::CauseId;
use crate::analysis::ledger::RunLedger;
use crate::analysis::thresholds::FULLY_SAMPLED_SHARE;

#[derive(Clone, Debug)]
pub struct RuledOutCause {
    pub id: CauseId,
    /// What a user would call the cause.
    pub name: &'static str,
    pub seconds: f64,
    /// The seconds as a share of the run.
    pub share: f64,
    pub report: DebuggersReport,
}

/// The part of a run for which causes were ruled out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum RunPartCheckedForCauses {
    #[default]
    WholeRun,
    SampledTime,
    FilteredPart,
}

impl RunPartCheckedForCauses {
    pub(super) fn of(ledger: &RunLedger) -> Self {
        if ledger.is_filtered {
            Self::FilteredPart
        } else if ledger.sampled() < FULLY_SAMPLED_SHARE * ledger.active() {
            Self::SampledTime
        } else {
            Self::WholeRun
        }
    }
}

/// The share of the run in which the allocator was seen, and the share without stacks, where it may be too.
#[derive(Clone, Copy, Debug)]
pub struct UndecidedAllocatorShare {
    pub seen: f64,
    pub without_stacks: f64,
}
