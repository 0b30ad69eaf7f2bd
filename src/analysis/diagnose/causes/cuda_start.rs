//! `cuda-start`: what the debugger adds to CUDA's initialization, which every run has once.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::thresholds::ORDINARY_START;

pub(super) const CAUSE: Cause = Cause { name: "CUDA start", claim, finding: None, suspicion: None };

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let starts_cuda = |entry: &LedgerEntry| inputs.stack_fits(entry, |class| class.starts_cuda && !class.in_jit);
    // Unusually long stops are left to the causes that can tell their reason.
    let held = inputs.ledger.seconds(|entry| starts_cuda(entry) && entry.cost == Cost::Stopped);
    if held < ORDINARY_START { Claim::entries(starts_cuda) } else { Claim::nothing() }
}
