//! `slower-own-code`: the same code takes longer in a loop whose thread keeps being stopped or put to sleep.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::Cost;

pub(super) const CAUSE: Cause = Cause { name: "own code", claim, finding: None, suspicion: None };

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    Claim::entries(|entry| entry.cost == Cost::Own && inputs.phases.is_some_and(|phases| phases.is_in_loop(entry)))
}
