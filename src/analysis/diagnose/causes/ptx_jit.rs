//! `ptx-jit`: the driver compiles PTX, because the program has no code for this GPU or makes its own.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding};
use crate::analysis::ledger::LedgerEntry;
use crate::cuda::variables::{CACHE_DISABLE, FORCE_PTX_JIT};

pub const ID: CauseId = CauseId("ptx-jit");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let stacks = unclaimed.stacks;
    let compiles =
        |entry: &LedgerEntry| !entry.cost.is_set_aside() && entry.stack.is_some_and(|stack| stacks.get(stack).in_jit);
    let selected = unclaimed.select(compiles);
    let mut finding = unclaimed.take_inherent(ID, "The driver compiles PTX at run time", &selected, compiles)?;
    for (name, purpose) in
        [(FORCE_PTX_JIT, "to use the code that is built in"), (CACHE_DISABLE, "to keep the result for later runs")]
    {
        if unclaimed.ledger.variable(name) == Some("1") {
            finding = finding.with_variable(name, "0", purpose);
        }
    }
    Some(
        finding
            .with_evidence(Evidence::Observation("The result is cached, so a second run may be spared it."))
            .with_remedy("build code for this GPU ahead of time, with `nvcc -arch=native`"),
    )
}
