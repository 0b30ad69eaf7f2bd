//! Remedies that tune glibc's allocator through an environment variable.

use super::finding::Finding;
use crate::analysis::ledger::RunLedger;

const VARIABLE: &str = "GLIBC_TUNABLES";

/// Both thresholds are set, since either one alone turns off glibc's own tuning of the other and gains nothing.
pub fn keep_freed_memory(finding: Finding, ledger: &RunLedger) -> Finding {
    let tunables = "glibc.malloc.trim_threshold=4294967296:glibc.malloc.mmap_threshold=4294967296";
    with_tunables(finding, ledger, tunables, "so that glibc keeps what is freed")
}

pub fn cache_more_blocks(finding: Finding, ledger: &RunLedger) -> Finding {
    with_tunables(finding, ledger, "glibc.malloc.tcache_count=1000", "so that glibc caches more small blocks")
}

/// The remedy keeps the tunables that the program already has.
fn with_tunables(finding: Finding, ledger: &RunLedger, tunables: &str, purpose: &str) -> Finding {
    match ledger.variable(VARIABLE).filter(|given| !given.is_empty()) {
        Some(given) if given.contains(tunables) => finding,
        Some(given) => finding.with_variable(VARIABLE, &format!("{given}:{tunables}"), purpose),
        None => finding.with_variable(VARIABLE, tunables, purpose),
    }
}
