//! `shorter-gpu-waits`: the GPU works on while the debugger slows the host, so the host waits less for it afterwards.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::LedgerEntry;

pub(super) const CAUSE: Cause = Cause { name: "shorter waits for the GPU", claim, finding: None, suspicion: None };

fn claim<'a>(_: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    Claim::where_added(LedgerEntry::waits_in_driver, |added| added < 0.0)
}
