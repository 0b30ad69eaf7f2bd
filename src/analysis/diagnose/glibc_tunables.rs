//! Remedies that tune glibc's allocator through an environment variable. Each is `None` if the program has it already.

use super::advice::Advice;
use crate::analysis::ledger::RunLedger;

const VARIABLE: &str = "GLIBC_TUNABLES";

/// Both thresholds are set, since either one alone turns off glibc's own tuning of the other and gains nothing.
pub fn keep_freed_memory(ledger: &RunLedger) -> Option<Advice> {
    let tunables = "glibc.malloc.trim_threshold=4294967296:glibc.malloc.mmap_threshold=4294967296";
    add_tunables(ledger, tunables, "so that glibc keeps what is freed")
}

pub fn cache_more_blocks(ledger: &RunLedger) -> Option<Advice> {
    add_tunables(ledger, "glibc.malloc.tcache_count=1000", "so that glibc caches more small blocks")
}

/// The remedy keeps the tunables that the program already has.
fn add_tunables(ledger: &RunLedger, tunables: &str, purpose: &'static str) -> Option<Advice> {
    match ledger.variable(VARIABLE).filter(|given| !given.is_empty()) {
        Some(given) if given.contains(tunables) => None,
        Some(given) => Some(Advice::variable(VARIABLE, format!("{given}:{tunables}"), purpose)),
        None => Some(Advice::variable(VARIABLE, tunables, purpose)),
    }
}
