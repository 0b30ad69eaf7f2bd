//! `allocator-churn`: the time goes to the host heap.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::unclaimed::UnclaimedTime;
use crate::analysis::diagnose::words;
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::stacks::CodeOwner;
use crate::cuda::CudaPath;

const TUNABLES: &str = "GLIBC_TUNABLES";

fn is_heap(entry: &LedgerEntry) -> bool {
    entry.cost == Cost::Allocator
}

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let claim = case.select(is_heap);
    let in_launches = case.part(&claim, |entry| entry.path == CudaPath::Launch) > 0.5;
    let in_cuda = case.part(&claim, |entry| entry.path != CudaPath::None) > 0.5;
    let (summary, remedy) = match (in_launches, in_cuda) {
        (true, _) => ("Each kernel launch churns the host heap", super::launch_overhead::LAUNCH_LESS),
        (false, true) => ("CUDA calls churn the host heap", "make that CUDA call less often, and keep what it returns"),
        (false, false) => ("The program churns the host heap", "allocate once outside the loop and reuse the memory"),
    };
    let by_entry_point = ranked(case.entries(&claim).filter_map(|entry| {
        let calls = case.readings.calls(entry.stack?);
        Some((calls.iter().find(|call| call.owner == CodeOwner::Allocator)?.name(), entry.seconds))
    }));
    let shares = by_entry_point
        .iter()
        .take(3)
        .map(|(name, seconds)| (name, seconds / claim.seconds))
        .filter(|(_, share)| *share >= 0.05);
    let shares: Vec<_> = shares.map(|(name, share)| format!("{} in {name}", words::percent(share))).collect();
    let caller = if in_cuda { ", called by the driver" } else { "" };
    let is_trimming = case.part(&claim, |entry| case.is(entry, |reading| reading.trims_heap)) > 0.1;

    let finding = case.take_inherent("allocator-churn", summary, &claim, is_heap)?;
    let finding = finding.because(format!("It is {}{caller}.", words::list(&shares))).remedy(remedy);
    let finding = match is_trimming {
        true => super::page_faults::keep_memory(finding, case),
        false => tune(finding, case, "glibc.malloc.tcache_count=1000", "so that glibc caches more small blocks"),
    };
    Some(finding.remedy("preload another allocator, such as `LD_PRELOAD=libjemalloc.so.2`"))
}

/// Adds to the tunables that the program already has.
pub fn tune(finding: Finding, case: &UnclaimedTime, tunables: &str, purpose: &str) -> Finding {
    match case.profile.variable(TUNABLES).filter(|given| !given.is_empty()) {
        Some(given) if given.contains(tunables) => finding,
        Some(given) => finding.variable(TUNABLES, &format!("{given}:{tunables}"), purpose),
        None => finding.variable(TUNABLES, tunables, purpose),
    }
}
