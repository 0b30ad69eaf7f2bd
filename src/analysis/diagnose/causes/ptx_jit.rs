//! `ptx-jit`: the driver compiles PTX, because the program has no code for this GPU or makes its own.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::cuda::variables;

pub(super) const CAUSE: Cause = Cause {
    name: "PTX compilation",
    claim: |inputs| Claim::entries(|entry| inputs.stack_fits(entry, |class| class.in_jit)),
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count: |_| None, reproducer: |_| None }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let settings = [
        (variables::FORCE_PTX_JIT, "to use the code that is built in"),
        (variables::CACHE_DISABLE, "to keep the result for later runs"),
    ];
    let set = settings.into_iter().filter(|(name, _)| time.inputs.ledger.variable(name) == Some("1"));
    let mut remedies: Vec<_> = set.map(|(name, purpose)| Advice::variable(name, "0", purpose)).collect();
    remedies.push(Advice::by_hand("build code for this GPU ahead of time, with `nvcc -arch=native`"));
    let mut evidence = Vec::from_iter(time.time_alone());
    evidence.push(Evidence::Observation("The result is cached, so a second run may be spared it."));
    Description { title: "The driver compiles PTX at run time".into(), places: time.places(), evidence, remedies }
}
