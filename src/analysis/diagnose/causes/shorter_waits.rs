//! `shorter-waits`: while the debugger holds the program, what it will wait for goes on, such as a timer or another process.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::Cost;

pub(super) const CAUSE: Cause = Cause { name: "shorter waits", claim, finding: None, suspicion: None };

fn claim<'a>(_: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    Claim::where_added(|entry| entry.cost == Cost::Blocked, |added| added < 0.0)
}
