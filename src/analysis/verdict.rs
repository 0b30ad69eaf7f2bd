//! Decides what a measured slowdown allows the headline to claim.

use super::compare::{Slowdown, SlowdownBasis};
use super::diagnose::{CauseId, Finding, FindingShare};
use super::ledger::{Cost, LedgerEntry, RunLedger};
use super::notes::Note;
use super::thresholds::{MAJORITY, NOTICEABLE_RATIO, ORDINARY_START, SHORTEST_COMPARABLE_RUN, SHORTEST_DEADLOCK};

/// How the program's speed under the debugger compares with its speed alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpeedVerdict {
    Slower(f64),
    /// The ratio is a lower bound.
    AtLeastSlower(f64),
    AboutAsFast,
    /// The debugged run was noticeably faster, which says more about the run alone than about the debugger.
    NoSlower,
    /// No ratio can be claimed, for example without a run alone.
    Unknown,
    TooShortToTime,
    /// The program itself is too short to time, and the debugger takes long to start.
    SlowToStart,
    /// dbgprof attached, and the program ran for only a moment while it was sampled.
    HardlyRan,
    /// dbgprof attached, and the debugger held the program all the time.
    StoodStill,
    /// The run ends in a deadlock that the debugger causes.
    Hangs,
}

impl SpeedVerdict {
    pub fn of_measured_ratio(ratio: f64) -> Self {
        match ratio {
            _ if ratio >= NOTICEABLE_RATIO => Self::Slower(ratio),
            _ if ratio >= 1.0 / NOTICEABLE_RATIO => Self::AboutAsFast,
            _ => Self::NoSlower,
        }
    }

    /// Withdraws a claim that the rest of the report would contradict.
    pub(super) fn beside(self, debugged: &RunLedger, findings: &[Finding], notes: &[Note]) -> Self {
        let has_own_end = debugged.run.own_exit().is_some();
        let is_last_deadlock = |finding: &Finding| {
            let is_at_end = |entry: &LedgerEntry| debugged.run.wall() - entry.last_tick < SHORTEST_DEADLOCK;
            finding.id == CauseId::DebuggerDeadlock && finding.entries.iter().any(is_at_end)
        };
        let did_unlike_work = notes.iter().any(|note| matches!(note, Note::UnlikeRuns(_)));
        let share = |finding: &Finding| if let FindingShare::Run(share) = finding.share { share } else { 0.0 };
        let has_cold_baseline = notes.iter().any(|note| matches!(note, Note::PtxCompiledAlone(_)));
        match self {
            _ if !has_own_end && findings.iter().any(is_last_deadlock) => Self::Hangs,
            Self::AtLeastSlower(_) if did_unlike_work => Self::Unknown,
            // A bound this weak reads as "hardly slower". It leaves out the start, and any work that occurs alone too.
            Self::AtLeastSlower(bound)
                if bound < 1.0 / MAJORITY && findings.iter().map(share).sum::<f64>() > MAJORITY =>
            {
                Self::Unknown
            }
            Self::AboutAsFast | Self::NoSlower if has_cold_baseline => Self::Unknown,
            _ => self,
        }
    }

    pub(super) fn of(debugged: &RunLedger, Slowdown { ratio, basis, .. }: Slowdown) -> Self {
        let is_short = debugged.active() < SHORTEST_COMPARABLE_RUN;
        match basis {
            _ if is_short && debugged.run.start.attached_to.is_some() => Self::HardlyRan,
            _ if debugged.was_held_throughout() => Self::StoodStill,
            _ if is_short && debugged.cost(Cost::Startup) >= ORDINARY_START => Self::SlowToStart,
            _ if is_short => Self::TooShortToTime,
            SlowdownBasis::Measured => Self::of_measured_ratio(ratio),
            SlowdownBasis::Estimated if ratio >= NOTICEABLE_RATIO => Self::AtLeastSlower(ratio),
            SlowdownBasis::Estimated => Self::Unknown,
        }
    }
}
