//! Names the causes in a ledger. To add one, write its file and put it in [`CAUSES`].

mod allocator_churn;
mod case;
mod debugger_stops;
mod finding;
mod launch_overhead;
pub mod words;

pub use finding::{Finding, Place};

use crate::compare::Comparison;
use crate::ledger::Readings;
use case::Case;

/// No second is claimed twice: each cause sees only what those before it have left.
const CAUSES: [fn(&mut Case) -> Option<Finding>; 3] =
    [debugger_stops::find, allocator_churn::find, launch_overhead::find];

/// Below this, a tenth of the run is a sample or three, which chance gives.
const FEWEST_SAMPLES: u64 = 30;

pub struct Diagnosis {
    /// The largest first.
    pub findings: Vec<Finding>,
    pub has_enough_samples: bool,
    /// What became of the guess that users arrive with, unless it is a finding.
    pub allocator_remark: Option<String>,
}

pub fn diagnose<'r>(comparison: Comparison<'_, 'r>, readings: &Readings<'r>) -> Diagnosis {
    if comparison.subject.samples < FEWEST_SAMPLES {
        return Diagnosis { findings: Vec::new(), has_enough_samples: false, allocator_remark: None };
    }
    let mut case = Case::new(comparison, readings);
    let mut findings: Vec<_> = CAUSES.iter().filter_map(|find| find(&mut case)).collect();
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Diagnosis { findings, has_enough_samples: true, allocator_remark: allocator_churn::remark(&case) }
}

#[cfg(test)]
mod tests;
