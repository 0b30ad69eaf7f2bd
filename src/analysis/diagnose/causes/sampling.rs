//! `sampling`: dbgprof holds a thread to read its stack.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::ledger::Cost;

pub(super) const CAUSE: Cause = Cause {
    name: "sampling",
    claim: |_| Claim::entries(|entry| entry.cost == Cost::Observer),
    finding: None,
    suspicion: None,
};
