//! `allocator-churn`: the time goes to the host heap.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, glibc_tunables};
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::stacks::CodeCategory;
use crate::analysis::thresholds::{SMALLEST_MENTIONED_SHARE, TRIMMING_SHARE_OF_HEAP};
use crate::cuda::CudaPath;

pub const ID: CauseId = CauseId("allocator-churn");

const ENTRY_POINT_LIMIT: usize = 3;

fn is_heap(entry: &LedgerEntry) -> bool {
    entry.cost == Cost::Allocator
}

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let selected = unclaimed.select(is_heap);
    let in_launches = unclaimed.is_mostly(&selected, |entry| entry.path == CudaPath::Launch);
    let in_cuda = unclaimed.is_mostly(&selected, |entry| entry.path != CudaPath::None);
    let (summary, remedy) = match (in_launches, in_cuda) {
        (true, _) => ("Each kernel launch churns the host heap", super::launch_overhead::LAUNCH_LESS),
        (false, true) => ("CUDA calls churn the host heap", "make that CUDA call less often, and keep what it returns"),
        (false, false) => ("The program churns the host heap", "allocate once outside the loop and reuse the memory"),
    };
    let by_entry_point = ranked(unclaimed.entries(&selected).filter_map(|entry| {
        let calls = unclaimed.stacks.calls(entry.stack?);
        Some((calls.iter().find(|call| call.owner == CodeCategory::Allocator)?.name(), entry.seconds))
    }));
    let shares = by_entry_point.into_iter().map(|(name, seconds)| (name.into_owned(), seconds / selected.seconds));
    let shares = shares.take(ENTRY_POINT_LIMIT).filter(|(_, share)| *share >= SMALLEST_MENTIONED_SHARE).collect();
    let trimming = unclaimed.fraction(&selected, |entry| unclaimed.stack_fits(entry, |class| class.trims_heap));

    let finding = unclaimed
        .take_inherent(ID, summary, &selected, is_heap)?
        .with_evidence(Evidence::AllocatorEntryPoints { shares, is_called_by_driver: in_cuda })
        .with_remedy(remedy);
    let finding = match trimming > TRIMMING_SHARE_OF_HEAP {
        true => glibc_tunables::keep_freed_memory(finding, unclaimed.ledger),
        false => glibc_tunables::cache_more_blocks(finding, unclaimed.ledger),
    };
    Some(finding.with_remedy("preload another allocator, such as `LD_PRELOAD=libjemalloc.so.2`"))
}
