//! `process-record`: `record full` single-steps the program, and logs what each instruction changes.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::stops::StopReason;

pub(super) const CAUSE: Cause = Cause {
    name: "process record",
    claim: |_| Claim::stops(|reason| reason == StopReason::ProcessRecord),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let remedy = "`record stop`, and start `record` again only just before the place that you want to go back from";
    Description {
        title: "The debugger records each instruction for reverse execution".into(),
        places: time.places(),
        evidence: vec![Evidence::Observation("Its stack is in the code of `record full`.")],
        remedies: vec![Advice::by_hand(remedy)],
    }
}
