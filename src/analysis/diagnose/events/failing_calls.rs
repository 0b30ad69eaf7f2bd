//! Counts failing CUDA calls on a GPU. The driver reports one failure several times, each from another place in its code,
//! and how often depends on the call. But these stops are long, so the samples show the thread going round those places.

use super::FindingEventCounter;
use crate::analysis::thresholds::FEWEST_TICKS_IN_A_FAILING_CALL;
use crate::cuda::api;
use crate::debugger::InternalBreakpointPurpose;
use crate::recording::{ElfAddress, ThreadId};
use std::collections::BTreeMap;

/// A CUDA call, and the addresses inside it through which a failure is reported.
type CudaCallErrorAddresses<'r> = (&'r str, Vec<ElfAddress>);

impl FindingEventCounter<'_, '_, '_> {
    pub(super) fn failing_calls(&self) -> Option<f64> {
        let (run, stacks) = (self.unclaimed.ledger.run, self.unclaimed.stacks);
        let mut latest: BTreeMap<ThreadId, CudaCallErrorAddresses> = BTreeMap::new();
        // How often a thread came to each place from another one, and to each call from another one.
        let mut arrivals: BTreeMap<CudaCallErrorAddresses, u64> = BTreeMap::new();
        for sample in run.ticks.iter().flat_map(|tick| &tick.samples) {
            let Some((stack, class)) = sample.stack.map(|stack| (stack, stacks.get(stack))) else { continue };
            if class.internal_breakpoint != Some(InternalBreakpointPurpose::ApiError) {
                continue;
            }
            let inside = stacks.calls(stack).into_iter().skip_while(|call| !call.owner.is_cuda());
            let place = (class.api.unwrap_or_default(), inside.map(|call| call.frame.address).collect());
            let before = latest.insert(sample.thread, place.clone());
            if before.as_ref().is_none_or(|before| before.0 != place.0) {
                *arrivals.entry((place.0, Vec::new())).or_default() += 1;
            }
            if before.as_ref() != Some(&place) {
                *arrivals.entry(place).or_default() += 1;
            }
        }
        // A short stop is sometimes missed, so the place that was seen most often counts for its call.
        let mut by_call: BTreeMap<&str, u64> = BTreeMap::new();
        for ((call, _), count) in arrivals.into_iter().filter(|((call, _), _)| !api::returns_earlier_error(call)) {
            by_call.entry(call).and_modify(|most| *most = count.max(*most)).or_insert(count);
        }
        let goes_round = by_call.values().any(|&count| count > 1);
        let calls = by_call.values().sum::<u64>() as f64;
        let ticks_in_each = self.finding.seconds / self.unclaimed.ledger.longest_interval().seconds() / calls;
        (goes_round && ticks_in_each >= FEWEST_TICKS_IN_A_FAILING_CALL && !self.unclaimed.ledger.is_filtered)
            .then_some(calls)
    }
}
