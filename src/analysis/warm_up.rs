//! Says why the warm-up run was much slower than the run after it. The user meets that time whenever a cache is cold.

use super::compare::did_the_same;
use super::ledger::{Cost, LedgerEntry, LedgerEntryDetail, RunLedger};
use super::ranked;
use super::stacks::ClassifiedStacks;
use super::thresholds::{MAJORITY, SLOW_WARM_UP_RATIO, SLOW_WARM_UP_SECONDS};

/// Times are in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowWarmUp {
    pub warm_up: f64,
    pub next_run: f64,
    /// What holds the largest part of the difference, and how much of it.
    pub reason: SlowWarmUpReason,
    pub reason_seconds: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SlowWarmUpReason {
    CompilingPtx,
    /// Waits in page faults or in the kernel's own work, which is how reading files that are not cached shows.
    WaitingForFiles,
    /// The place with the largest difference, with its library call. It is `None` for time without a stack.
    Place(Option<String>),
}

impl SlowWarmUp {
    /// `None` if the warm-up run was not much slower, or did other work.
    pub(super) fn of(warm_up: &RunLedger, next_run: &RunLedger, stacks: &ClassifiedStacks) -> Option<Self> {
        // The trace of the GPU slows the start of CUDA and each call, which the user does not meet.
        let is_traced = warm_up.run.gpu_trace.as_ref().is_some_and(|trace| !trace.kernels.is_empty());
        let in_driver = |entry: &LedgerEntry| {
            is_traced
                && entry.stack.map(|stack| stacks.get(stack)).is_some_and(|class| class.in_driver && !class.in_jit)
        };
        let difference =
            warm_up.active() - next_run.active() - (warm_up.seconds(in_driver) - next_run.seconds(in_driver)).max(0.0);
        let is_slow =
            difference >= (SLOW_WARM_UP_RATIO - 1.0) * next_run.active() && difference >= SLOW_WARM_UP_SECONDS;
        if !is_slow || !did_the_same(warm_up, next_run) {
            return None;
        }
        let more = |fits: &dyn Fn(&LedgerEntry) -> bool| warm_up.seconds(fits) - next_run.seconds(fits);
        let compiling = more(&|entry| entry.stack.is_some_and(|stack| stacks.get(stack).in_jit));
        let reading = more(&|entry| {
            let reads = entry.stack.is_some_and(|stack| stacks.get(stack).reads_file);
            entry.cost == Cost::Blocked && (reads || matches!(entry.detail, Some(LedgerEntryDetail::Fault(_))))
        });
        let (reason, reason_seconds) = match MAJORITY * difference {
            half if compiling > half => (SlowWarmUpReason::CompilingPtx, compiling),
            half if reading > half => (SlowWarmUpReason::WaitingForFiles, reading),
            _ => largest_difference(warm_up, next_run, stacks)?,
        };
        Some(Self { warm_up: warm_up.active(), next_run: next_run.active(), reason, reason_seconds })
    }
}

fn largest_difference(
    warm_up: &RunLedger,
    next_run: &RunLedger,
    stacks: &ClassifiedStacks,
) -> Option<(SlowWarmUpReason, f64)> {
    let signed = [(warm_up, 1.0), (next_run, -1.0)].into_iter().flat_map(|(ledger, sign)| {
        ledger.by_stack().into_iter().map(move |(stack, seconds)| {
            let class = stack.map(|stack| stacks.get(stack));
            (class.and_then(|class| Some((class.site.as_ref()?, class.library_call.as_ref()))), sign * seconds)
        })
    });
    let (place, seconds) = ranked(signed).into_iter().next()?;
    let place = place.map(|(site, call)| call.map_or(site.to_string(), |call| format!("{call} from {site}")));
    Some((SlowWarmUpReason::Place(place), seconds))
}
