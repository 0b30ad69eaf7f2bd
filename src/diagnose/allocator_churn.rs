//! `allocator-churn`: the time goes to the host's heap.

use super::case::Case;
use super::{Finding, words};
use crate::ledger::{Cost, Entry, Path, Zone, ranked};

fn is_heap(entry: &Entry) -> bool {
    entry.cost == Cost::Allocator
}

pub fn find(case: &mut Case) -> Option<Finding> {
    let claim = case.select(is_heap);
    let in_launches = case.part(&claim, |entry| entry.path == Path::Launch) > 0.5;
    let in_cuda = case.part(&claim, |entry| entry.path != Path::None) > 0.5;
    let summary = match (in_launches, in_cuda) {
        (true, _) => "Each kernel launch churns the host heap",
        (false, true) => "CUDA calls churn the host heap",
        (false, false) => "The program churns the host heap",
    };
    let mut finding = case.take(&claim, "allocator-churn", claim.seconds, summary)?;

    let by_entry_point = ranked(case.entries(&claim).filter_map(|entry| {
        let calls = case.readings.calls(entry.stack?);
        Some((calls.iter().find(|call| call.zone == Zone::Allocator)?.name(), entry.seconds))
    }));
    let shares = by_entry_point
        .iter()
        .take(3)
        .map(|(name, seconds)| (name, seconds / claim.seconds))
        .filter(|(_, share)| *share >= 0.05);
    let shares: Vec<_> = shares.map(|(name, share)| format!("{} in {name}", words::percent(share))).collect();
    let caller = if in_cuda { ", called by the driver" } else { "" };
    let alone = case.alone(is_heap);
    finding.added = alone.map(|alone| (claim.seconds - alone).max(0.0));
    let alone = alone.map(|alone| format!(" Alone the heap takes {}.", words::seconds(alone))).unwrap_or_default();
    let finding = finding.because(format!("{}{caller}.{alone}", shares.join(", ")));

    let finding = match (in_launches, in_cuda) {
        (true, _) => finding.remedy("launch less often: capture the loop in a CUDA graph, or fuse the kernels"),
        (false, true) => finding.remedy("make that CUDA call less often, and keep what it returns"),
        (false, false) => finding.remedy("allocate once outside the loop and reuse the memory"),
    };
    Some(finding.remedy("preload another allocator, such as LD_PRELOAD=libjemalloc.so.2"))
}

/// The allocator's figure where it is too small for a finding. It is not cleared by stacks that were never taken.
pub fn remark(case: &Case) -> Option<String> {
    let (heap, unseen) =
        (case.profile.cost(Cost::Allocator), case.profile.cost(Cost::Unknown) + case.profile.cost(Cost::Unsampled));
    if case.stands_out(heap) {
        return None;
    }
    let figure = format!("{}, {} of the run", words::seconds(heap), words::percent(case.profile.share(heap)));
    Some(match (case.stands_out(heap + unseen), heap > 0.0) {
        (true, _) => format!(
            "The host allocator cannot be judged: {} of the run has no stacks.",
            words::percent(case.profile.share(unseen))
        ),
        (false, true) => format!("The host allocator is minor: {figure}."),
        (false, false) => "The host allocator is minor: 0% of the samples.".into(),
    })
}
