//! What each file in `causes/` must say about its cause.

use super::advice::Advice;
use super::cause_time::CauseTime;
use super::claim::Claim;
use super::events::EventCount;
use super::evidence::Evidence;
use super::inputs::DiagnosisInputs;
use super::places::FindingPlace;
use super::reproducer_event::ReproducerEvent;

pub struct Cause {
    /// What it is called in the list of smaller causes.
    pub name: &'static str,
    pub claim: for<'a> fn(&'a DiagnosisInputs<'a>) -> Claim<'a>,
    /// `None` for a cause that is only ever listed, since its user can do nothing about it.
    pub finding: Option<FindingParts>,
    /// For a cause that users often suspect. It returns `None` if the cause cannot occur in this run.
    pub suspicion: Option<fn(&CauseTime) -> Option<Suspicion>>,
}

pub struct FindingParts {
    pub rule: FindingRule,
    pub describe: fn(&CauseTime) -> Description,
    /// It returns `None` unless the events can be counted to within a tenth.
    pub count: fn(&CauseTime) -> Option<EventCount>,
    /// What a ticket's reproducer repeats in order to cause the finding.
    pub reproducer: fn(&CauseTime) -> Option<ReproducerEvent>,
}

/// When a cause is shown as a finding.
#[derive(Clone, Copy)]
pub enum FindingRule {
    IfLarge,
    IfLargeAnd(fn(&CauseTime) -> bool),
    /// Users take it for the debugger's doing although the run alone has it too. So it comes first if it is the largest.
    LeadsIfLargest,
}

pub struct Description {
    /// One line that says what happens.
    pub title: String,
    /// The largest first.
    pub places: Vec<FindingPlace>,
    pub evidence: Vec<Evidence>,
    /// The best first.
    pub remedies: Vec<Advice>,
}

/// What is known of a suspected cause, from which it may be ruled out. Times are in seconds.
pub struct Suspicion {
    /// What a user would call the cause.
    pub name: &'static str,
    pub seen: f64,
    /// The time in which the cause would not have been seen as such.
    pub hidden: f64,
    pub report: DebuggersReport,
}

/// What the debugger itself has said of a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebuggersReport {
    Occurred,
    /// Nothing shows that the user had set it, so stops may only look like it.
    NotKnownToBeSet,
    Nothing,
}
