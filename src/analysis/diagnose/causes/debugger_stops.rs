//! `debugger-stops`: the debugger holds the program, and no reason shows.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ledger::Cost;
use crate::analysis::thresholds::MAJORITY;

pub(super) const CAUSE: Cause = Cause {
    name: "other stops",
    claim: |_| Claim::entries(|entry| entry.cost == Cost::Stopped),
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let (title, remedy) = match time.share_on_stacks(|class| class.starts_cuda) > MAJORITY {
        true => (
            "The debugger holds the program while CUDA sets up",
            Advice::by_hand("rerun less often: this is paid once a run, whatever its length"),
        ),
        false => (
            "The debugger holds the program, for a reason that does not show",
            Advice::in_gdb_or(
                "look for a breakpoint, watchpoint or signal at that place with `info breakpoints` and `info signals`",
                "look for a breakpoint, watchpoint or signal at that place",
            ),
        ),
    };
    Description {
        title: title.into(),
        places: time.places(),
        evidence: Vec::from_iter(time.inputs.busiest_during(Cost::Stopped).map(Evidence::RanWhileProgramWasHeld)),
        remedies: vec![remedy],
    }
}
