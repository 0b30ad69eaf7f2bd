//! Decides what a measured slowdown allows the headline to claim.

use super::compare::{Slowdown, SlowdownBasis};
use super::ledger::RunLedger;
use super::thresholds::{NOTICEABLE_RATIO, SHORTEST_COMPARABLE_RUN};

/// How the program's speed under the debugger compares with its speed alone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpeedVerdict {
    Slower(f64),
    /// The ratio is a lower bound.
    AtLeastSlower(f64),
    AboutAsFast,
    /// The debugged run was noticeably faster, which says more about the run alone than about the debugger.
    NoSlower,
    /// There is no run alone, and the debugged run shows no noticeable slowdown by itself.
    Unknown,
    TooShortToTime,
    /// dbgprof attached, and the program ran for only a moment while it was sampled.
    HardlyRan,
    /// dbgprof attached, and the debugger held the program all the time.
    StoodStill,
}

impl SpeedVerdict {
    pub fn of_measured_ratio(ratio: f64) -> Self {
        match ratio {
            _ if ratio >= NOTICEABLE_RATIO => Self::Slower(ratio),
            _ if ratio >= 1.0 / NOTICEABLE_RATIO => Self::AboutAsFast,
            _ => Self::NoSlower,
        }
    }

    pub(super) fn of(debugged: &RunLedger, Slowdown { ratio, basis, .. }: Slowdown) -> Self {
        let is_short = debugged.active() < SHORTEST_COMPARABLE_RUN;
        match basis {
            _ if is_short && debugged.run.start.attached_to.is_some() => Self::HardlyRan,
            _ if debugged.was_held_throughout() => Self::StoodStill,
            _ if is_short => Self::TooShortToTime,
            SlowdownBasis::Measured => Self::of_measured_ratio(ratio),
            SlowdownBasis::Estimated if ratio >= NOTICEABLE_RATIO => Self::AtLeastSlower(ratio),
            SlowdownBasis::Estimated => Self::Unknown,
        }
    }
}
