//! `debugger-start`: the debugger's ordinary start and exit.

use crate::analysis::diagnose::cause::Cause;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::ledger::{Cost, LedgerEntry, LedgerEntryDetail};

pub(super) const CAUSE: Cause =
    Cause { name: "debugger start", claim: |_| Claim::entries(is_outside_program), finding: None, suspicion: None };

/// The kernel takes time to end a process. Under a debugger that is part of its exit, and alone it is time without a thread.
fn is_outside_program(entry: &LedgerEntry) -> bool {
    entry.cost == Cost::Startup || entry.detail == Some(LedgerEntryDetail::NoThread)
}
