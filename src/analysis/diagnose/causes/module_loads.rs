//! `module-loads`: cuda-gdb reads each module that reaches the GPU.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::Cost;
use crate::analysis::stops::StopReason;
use crate::cuda::variables;

pub(super) const CAUSE: Cause = Cause {
    name: "module loads",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLargeAnd(|time| time.exceeds_ordinary_start()),
        describe,
        count: |_| None,
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    Claim::entries(|entry| match entry.cost {
        Cost::Backend => inputs.stack_fits(entry, |class| class.loads_module),
        _ => entry.reason() == Some(StopReason::ModuleLoad),
    })
}

fn describe(time: &CauseTime) -> Description {
    let mut remedies = Vec::new();
    if time.inputs.ledger.variable(variables::MODULE_LOADING) == Some("EAGER") {
        remedies.push(Advice::variable(variables::MODULE_LOADING, "LAZY", "to load only the kernels that are used"));
    }
    remedies.push(match time.unloads_again() {
        true => Advice::by_hand("load each module once and keep it"),
        false => Advice::attach_late(time.inputs, "once it has used each of its kernels"),
    });
    let title = "The debugger reads each CUDA module that is loaded".into();
    Description { title, places: time.places(), evidence: Vec::new(), remedies }
}
