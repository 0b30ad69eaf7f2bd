//! `page-faults`: the program keeps touching memory that the kernel has yet to map.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, ObservedCountUnit, glibc_tunables};
use crate::analysis::ledger::{LedgerEntry, LedgerEntryDetail};
use crate::analysis::thresholds::{NEARLY_ALL, ORDINARY_PAGE_FAULTS, ORDINARY_START, TRIMMING_SHARE_OF_FAULTS};

pub const ID: CauseId = CauseId("page-faults");

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let stacks = unclaimed.stacks;
    let resizes = |entry: &LedgerEntry| entry.stack.is_some_and(|stack| stacks.get(stack).resizes_heap);
    let fits = |entry: &LedgerEntry| matches!(entry.detail, Some(LedgerEntryDetail::Fault(_))) || resizes(entry);
    let selected = unclaimed.select(fits);
    let resizing = unclaimed.fraction(&selected, resizes);
    let is_ordinary = unclaimed.ledger.growth.page_faults < ORDINARY_PAGE_FAULTS && selected.seconds < ORDINARY_START;
    // If nearly all of the time is in the heap's own system calls, `allocator-churn` reports it.
    if is_ordinary || resizing > NEARLY_ALL {
        return None;
    }
    let is_trimming = unclaimed.fraction(&selected, |entry| unclaimed.stack_fits(entry, |class| class.trims_heap))
        >= TRIMMING_SHARE_OF_FAULTS;
    let summary = if is_trimming {
        "The heap gives memory back and faults it in again"
    } else {
        "The program keeps faulting pages in"
    };
    let finding = unclaimed
        .take_inherent(ID, summary, &selected, fits)?
        .with_count(unclaimed.ledger.growth.page_faults as f64, ObservedCountUnit::Faults);
    let finding = match is_trimming {
        true => glibc_tunables::keep_freed_memory(
            finding.with_evidence(Evidence::Observation("The allocator is seen giving memory to the kernel.")),
            unclaimed.ledger,
        ),
        false => finding,
    };
    Some(
        finding.with_remedy(
            "allocate the memory once and reuse it; for one large block, ask for huge pages with `madvise`",
        ),
    )
}
