//! Names the causes in a ledger, what helps, and what was ruled out.

mod causes;
mod finding;
mod ruled_out;
mod unclaimed;
pub mod words;

pub use causes::gpu_notes;
pub use finding::{CountUnit, Finding, FindingPlace, Note, Remedy};
pub use ruled_out::RuledOutCause;

use crate::analysis::compare::Comparison;
use crate::analysis::stacks::ClassifiedStacks;
use unclaimed::UnclaimedTime;

pub struct Diagnosis {
    /// The largest first.
    pub findings: Vec<Finding>,
    pub has_enough_samples: bool,
    pub ruled_out: Vec<RuledOutCause>,
    /// Said of the guess that users arrive with, where it could be neither confirmed nor ruled out.
    pub allocator_doubt: Option<String>,
}

pub fn diagnose<'r>(comparison: Comparison<'_, 'r>, readings: &ClassifiedStacks<'r>) -> Diagnosis {
    let mut case = UnclaimedTime::new(comparison, readings);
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
