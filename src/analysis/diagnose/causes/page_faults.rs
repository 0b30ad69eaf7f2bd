//! `page-faults`: the program keeps touching memory that the kernel has yet to map.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::glibc_tunables;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::thresholds::{NEARLY_ALL, ORDINARY_PAGE_FAULTS, ORDINARY_START, TRIMMING_SHARE_OF_FAULTS};
use crate::recording::Processor;

pub(super) const CAUSE: Cause = Cause {
    name: "page faults",
    claim,
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count: |time| time.page_faults(),
        reproducer: |_| None,
    }),
    suspicion: Some(suspicion),
};

fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let ledger = inputs.ledger;
    let resizes_heap = |entry: &LedgerEntry| inputs.stack_fits(entry, |class| class.resizes_heap);
    let fits = move |entry: &LedgerEntry| entry.is_page_fault() || resizes_heap(entry);
    let is_ordinary = ledger.growth.page_faults < ORDINARY_PAGE_FAULTS && ledger.seconds(fits) < ORDINARY_START;
    // If nearly all of the time is in the heap's own system calls, `allocator-churn` reports it.
    let is_allocators = ledger.seconds(resizes_heap) > NEARLY_ALL * ledger.seconds(fits);
    if is_ordinary || is_allocators { Claim::nothing() } else { Claim::entries(fits) }
}

fn describe(time: &CauseTime) -> Description {
    let mut title = "The program keeps faulting pages in";
    let mut evidence = Vec::from_iter(time.time_alone());
    let mut remedies = Vec::new();
    if time.share_on_stacks(|class| class.trims_heap) >= TRIMMING_SHARE_OF_FAULTS {
        title = "The heap gives memory back and faults it in again";
        evidence.push(Evidence::Observation("The allocator is seen giving memory to the kernel."));
        remedies.extend(glibc_tunables::keep_freed_memory(time.inputs.ledger));
    }
    remedies.push(Advice::by_hand(
        "allocate the memory once and reuse it; for one large block, ask for huge pages with `madvise`",
    ));
    Description { title: title.into(), places: time.places(), evidence, remedies }
}

/// On Arm, no sample shows a page fault.
fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    (time.inputs.ledger.run.start.processor != Processor::Arm64).then(|| Suspicion {
        name: "page faults",
        seen: time.inputs.ledger.seconds(LedgerEntry::is_page_fault),
        hidden: time.inputs.without_stacks(),
        report: DebuggersReport::Nothing,
    })
}
