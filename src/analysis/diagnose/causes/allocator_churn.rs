//! `allocator-churn`: the time goes to the host heap.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::glibc_tunables;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ledger::Cost;
use crate::analysis::ranked;
use crate::analysis::stacks::CodeCategory;
use crate::analysis::thresholds::{SMALLEST_MENTIONED_SHARE, TRIMMING_SHARE_OF_HEAP};
use crate::cuda::CudaPath;

const ENTRY_POINT_LIMIT: usize = 3;

pub(super) const CAUSE: Cause = Cause {
    name: "host allocator",
    claim: |_| Claim::entries(|entry| entry.cost == Cost::Allocator),
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count: |_| None,
        reproducer: |time| is_in_launches(time).then_some(ReproducerEvent::Launch),
    }),
    suspicion: Some(suspicion),
};

fn is_in_launches(time: &CauseTime) -> bool {
    time.is_mostly(|entry| entry.path == CudaPath::Launch)
}

fn describe(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let is_in_cuda = time.is_mostly(|entry| entry.path != CudaPath::None);
    let (title, remedy) = if is_in_launches(time) {
        ("Each kernel launch churns the host heap", Advice::launch_less(inputs))
    } else if is_in_cuda {
        ("CUDA calls churn the host heap", Advice::by_hand("make that CUDA call less often, and keep what it returns"))
    } else {
        ("The program churns the host heap", Advice::by_hand("allocate once outside the loop and reuse the memory"))
    };
    let mut evidence = Vec::from_iter(time.time_alone());
    evidence.push(Evidence::AllocatorEntryPoints { shares: entry_points(time), is_called_by_driver: is_in_cuda });

    let mut remedies = vec![remedy];
    remedies.extend(match time.share_on_stacks(|class| class.trims_heap) > TRIMMING_SHARE_OF_HEAP {
        true => glibc_tunables::keep_freed_memory(inputs.ledger),
        false => glibc_tunables::cache_more_blocks(inputs.ledger),
    });
    remedies.push(Advice::by_hand("preload another allocator, such as `LD_PRELOAD=libjemalloc.so.2`"));
    Description { title: title.into(), places: time.places(), evidence, remedies }
}

/// The functions through which the allocator is called most, each with its share.
fn entry_points(time: &CauseTime) -> Vec<(String, f64)> {
    let by_entry_point = ranked(time.entries.iter().filter_map(|entry| {
        let calls = time.inputs.stacks.calls(entry.stack?);
        Some((calls.iter().find(|call| call.owner == CodeCategory::Allocator)?.name(), entry.seconds))
    }));
    let shares = by_entry_point.into_iter().map(|(name, seconds)| (name.into_owned(), seconds / time.seconds()));
    shares.take(ENTRY_POINT_LIMIT).filter(|(_, share)| *share >= SMALLEST_MENTIONED_SHARE).collect()
}

fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    Some(Suspicion {
        name: "the host allocator",
        seen: time.inputs.ledger.cost(Cost::Allocator),
        hidden: time.inputs.without_stacks(),
        report: DebuggersReport::Nothing,
    })
}
