//! `ptx-jit`: the driver compiles PTX, because the program has no code for this GPU or makes its own.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::ledger::LedgerEntry;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let readings = case.readings;
    let compiles =
        |entry: &LedgerEntry| !entry.cost.is_set_aside() && entry.stack.is_some_and(|stack| readings.get(stack).in_jit);
    let claim = case.select(compiles);
    let mut finding = case.take_inherent("ptx-jit", "The driver compiles PTX at run time", &claim, compiles)?;
    for (name, purpose) in [
        ("CUDA_FORCE_PTX_JIT", "to use the code that is built in"),
        ("CUDA_CACHE_DISABLE", "to keep the result for later runs"),
    ] {
        if case.profile.variable(name) == Some("1") {
            finding = finding.variable(name, "0", purpose);
        }
    }
    Some(
        finding
            .because("The result is cached, so a second run may be spared it.".to_owned())
            .remedy("build code for this GPU ahead of time, with `nvcc -arch=native`"),
    )
}
