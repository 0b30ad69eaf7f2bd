//! `page-faults`: the program keeps touching memory that the kernel has yet to map.

use crate::analysis::diagnose::Finding;
use crate::analysis::diagnose::finding::CountUnit;
use crate::analysis::diagnose::unclaimed::{ORDINARY_START, UnclaimedTime};
use crate::analysis::ledger::{EntryDetail, LedgerEntry};

/// Either threshold alone turns glibc's own tuning of the other off, and gains nothing.
const KEEP_MEMORY: &str = "glibc.malloc.trim_threshold=4294967296:glibc.malloc.mmap_threshold=4294967296";
/// Any program touches its memory for a first time: this is 80 MB.
const ORDINARY_FAULTS: u64 = 20_000;
/// Giving memory back is cheap beside faulting it in again.
const TRACE_OF_TRIMMING: f64 = 0.08;

pub fn find(case: &mut UnclaimedTime) -> Option<Finding> {
    let readings = case.readings;
    let resizes = |entry: &LedgerEntry| entry.stack.is_some_and(|stack| readings.get(stack).resizes_heap);
    let fits = |entry: &LedgerEntry| matches!(entry.detail, Some(EntryDetail::Fault(_))) || resizes(entry);
    let claim = case.select(fits);
    let resizing = case.part(&claim, resizes);
    let is_ordinary = case.profile.growth.page_faults < ORDINARY_FAULTS && claim.seconds < ORDINARY_START;
    // With few faults the heap's own system calls are plain allocator churn.
    if is_ordinary || resizing > 0.9 {
        return None;
    }
    let is_trimming = case.part(&claim, |entry| case.is(entry, |reading| reading.trims_heap)) >= TRACE_OF_TRIMMING;
    let summary = if is_trimming {
        "The heap gives memory back and faults it in again"
    } else {
        "The program keeps faulting pages in"
    };
    let finding = case
        .take_inherent("page-faults", summary, &claim, fits)?
        .counted(case.profile.growth.page_faults as f64, CountUnit::Faults);
    let finding = match is_trimming {
        true => keep_memory(finding.because("The allocator is seen giving memory to the kernel.".to_owned()), case),
        false => finding,
    };
    Some(
        finding.remedy("allocate the memory once and reuse it; for one large block, ask for huge pages with `madvise`"),
    )
}

pub fn keep_memory(finding: Finding, case: &UnclaimedTime) -> Finding {
    super::allocator_churn::tune(finding, case, KEEP_MEMORY, "so that glibc keeps what is freed")
}
