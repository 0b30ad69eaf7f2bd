//! `fork-churn`: the debugger stops the program for each child that it starts, and again when the child ends.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::stops::StopReason;
use crate::recording::SignalNumber;

pub(super) const CAUSE: Cause = Cause {
    name: "child processes",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count: |_| None,
        reproducer: |_| Some(ReproducerEvent::Fork),
    }),
    suspicion: None,
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let forks = inputs.ledger.entries.iter().any(|entry| entry.reason() == Some(StopReason::NewProcess));
    Claim::stops(move |reason| {
        forks && matches!(reason, StopReason::NewProcess | StopReason::Signal(SignalNumber::CHILD))
    })
}

fn describe(time: &CauseTime) -> Description {
    Description {
        title: "The debugger stops the program for each child process".into(),
        places: time.places(),
        evidence: vec![Evidence::Observation("It is held in fork or vfork, and for each child's SIGCHLD.")],
        remedies: vec![Advice::by_hand("start the workers once and keep them, or do their work in this process")],
    }
}
