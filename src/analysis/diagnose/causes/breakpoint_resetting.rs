//! `breakpoint-resetting`: after each library or module that is loaded, the debugger looks up every breakpoint again.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::{BreakpointCost, Evidence};
use crate::analysis::stops::StopReason;
use crate::recording::ObservedBreakpointKind;

pub(super) const CAUSE: Cause = Cause {
    name: "breakpoint resetting",
    claim: |_| Claim::stops(|reason| reason == StopReason::BreakpointReset),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let all = time.inputs.observed(&[ObservedBreakpointKind::Breakpoint]);
    let costs = all.into_iter().map(|entry| BreakpointCost { breakpoint: entry.clone(), seconds: None });
    Description {
        title: "The debugger looks up each breakpoint again at each library load".into(),
        places: time.places(),
        evidence: vec![
            Evidence::Observation("It searches the symbols of all libraries, for pending breakpoints too."),
            Evidence::BreakpointCosts(costs.collect()),
        ],
        remedies: vec![Advice::by_hand(
            "set the breakpoints after the program has loaded its libraries, as after its imports",
        )],
    }
}
