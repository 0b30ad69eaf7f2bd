//! Names the causes in a ledger, what helps, and what was ruled out.

mod case;
mod causes;
mod finding;
mod options;
mod ruled_out;
pub mod words;

pub use causes::gpu_notes;
pub use finding::{Finding, Note, Place, Remedy, Unit};
pub use options::Options;
pub use ruled_out::Suspect;

use crate::compare::Comparison;
use crate::ledger::Readings;
use case::Case;

pub struct Diagnosis {
    /// The largest first.
    pub findings: Vec<Finding>,
    pub has_enough_samples: bool,
    pub ruled_out: Vec<Suspect>,
    /// Said of the guess that users arrive with, where it could be neither confirmed nor ruled out.
    pub allocator_doubt: Option<String>,
}

pub fn diagnose<'r>(comparison: Comparison<'_, 'r>, readings: &Readings<'r>) -> Diagnosis {
    let mut case = Case::new(comparison, readings);
    let mut findings: Vec<_> = causes::ALL.iter().filter_map(|find| find(&mut case)).collect();
    findings.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    findings.iter_mut().for_each(|finding| finding.measure_remedies(comparison));
    let has_enough_samples = case.has_enough_samples();
    Diagnosis {
        ruled_out: if has_enough_samples { ruled_out::suspects(&case, &findings) } else { Vec::new() },
        allocator_doubt: ruled_out::allocator_doubt(&case).filter(|_| has_enough_samples),
        findings,
        has_enough_samples,
    }
}

#[cfg(test)]
mod tests;
