//! `autostep`: cuda-gdb single-steps every warp through some lines.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::stops::StopReason;
use crate::recording::ObservedBreakpointKind;

pub(super) const CAUSE: Cause = Cause {
    name: "autostep",
    claim: |_| Claim::stops(|reason| reason == StopReason::Autostep),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let costs = time.device_breakpoint_costs(ObservedBreakpointKind::Autostep);
    Description {
        title: "`autostep` steps each warp through its lines".into(),
        places: time.inputs.places_of(&costs),
        evidence: if costs.is_empty() { Vec::new() } else { vec![Evidence::BreakpointCosts(costs)] },
        remedies: vec![
            Advice::by_hand("find the faulting line with `compute-sanitizer`, which needs no stepping"),
            Advice::by_hand("give `autostep` fewer lines, and launch fewer warps"),
        ],
    }
}
