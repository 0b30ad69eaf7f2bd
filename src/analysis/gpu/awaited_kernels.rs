//! Finds the kernels that run while the host waits for the GPU, for each place at which it waits.
//!
//! The traced run shows that: its samples say where the host waited, and its timeline which kernel ran at those moments. The
//! other runs wait at the same places for the same kernels.

use super::work::GpuWork;
use crate::analysis::ledger::{RunLedger, RunPart};
use crate::analysis::ranked;
use crate::analysis::sample_times::times_on_stacks;
use crate::analysis::stacks::{CallChainHash, ClassifiedStacks, call_paths};
use crate::analysis::thresholds::{FEWEST_SAMPLES_OF_A_WAIT, MAJORITY, NEARLY_ALL, SMALLEST_AWAITED_KERNEL};
use crate::cuda::CudaPath;
use crate::cuda::variables::LAUNCH_BLOCKING;
use crate::recording::{GpuTimeline, Micros, StackId};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// The names are those of the recording.
#[derive(Clone)]
pub struct AwaitedKernels<'r> {
    /// Each kernel's share of the wait, the largest first. For the rest of it no kernel runs, or small ones do.
    pub shares: Vec<(&'r str, f64)>,
    /// `false` if the shares are those of this wait and its neighbours together, so that it may be for any of the kernels.
    pub are_its_own: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum WaitPlace {
    /// Whichever launch finds the driver's queue full waits for the kernels at its head.
    FullQueue,
    Call(CallChainHash),
}

/// A moment at which the host waited, and the kernel that ran.
type WaitSample<'r> = (WaitPlace, Option<&'r str>);

/// Returns the kernels for the stacks of all runs. A stack that is no wait, or whose kernels are not known, is left out.
pub fn awaited_kernels<'r>(
    work: &GpuWork<'r>,
    subject: &RunLedger,
    stacks: &ClassifiedStacks,
) -> FxHashMap<StackId, AwaitedKernels<'r>> {
    // A blocking launch waits for its own kernel, which its stack names already.
    let blocks_launches = subject.variable(LAUNCH_BLOCKING) == Some("1");
    let has_full_queue = work.launches_wait_for_gpu && !blocks_launches;
    let all_stacks = (0..stacks.recording.stacks.len()).map(StackId::from_index);
    let places: FxHashMap<_, _> =
        all_stacks.filter_map(|stack| Some((stack, wait_place(stack, stacks, has_full_queue)?))).collect();
    let by_place = match &work.trace.timeline {
        _ if work.did_other_work => FxHashMap::default(),
        Some(timeline) => by_timeline(&wait_samples(work, timeline, &places)),
        None => by_sums(work, subject, &places),
    };
    places.iter().filter_map(|(&stack, place)| Some((stack, by_place.get(place)?.clone()))).collect()
}

/// `None` for a call that returns without waiting for the kernels before it.
fn wait_place(stack: StackId, stacks: &ClassifiedStacks, has_full_queue: bool) -> Option<WaitPlace> {
    let class = stacks.get(stack);
    let is_synchronous = class.api.is_some_and(|call| !call.contains("Async"));
    let waits = match class.path {
        CudaPath::Launch => return has_full_queue.then_some(WaitPlace::FullQueue),
        CudaPath::Sync => true,
        CudaPath::Copy => is_synchronous,
        CudaPath::Memory => is_synchronous && class.api.is_some_and(|call| call.contains("Free")),
        CudaPath::Setup | CudaPath::Other | CudaPath::None => false,
    };
    waits.then(|| call_paths(stack, stacks).pop().map(WaitPlace::Call))?
}

/// In order of time.
fn wait_samples<'r>(
    work: &GpuWork<'r>,
    timeline: &GpuTimeline,
    places: &FxHashMap<StackId, WaitPlace>,
) -> Vec<WaitSample<'r>> {
    let kernel_at = |seconds: f64| {
        let at = Micros::from(Duration::try_from_secs_f64(seconds).ok()?);
        work.trace.kernels.get(timeline.kernel_at(at)?)?.name.as_deref()
    };
    let mut samples = Vec::new();
    for time in times_on_stacks(work.traced_run) {
        let Some(&place) = places.get(&time.stack) else { continue };
        let moments = (0..time.span.samples).map(|index| time.span.first + index as f64 * time.span.mean_gap());
        samples.extend(moments.map(|at| (place, kernel_at(at))));
    }
    samples
}

fn by_timeline<'r>(samples: &[WaitSample<'r>]) -> FxHashMap<WaitPlace, AwaitedKernels<'r>> {
    let mut indexes_by_place = FxHashMap::<_, Vec<_>>::default();
    for (index, &(place, _)) in samples.iter().enumerate() {
        indexes_by_place.entry(place).or_default().push(index);
    }
    indexes_by_place.retain(|_, indexes| indexes.len() >= FEWEST_SAMPLES_OF_A_WAIT);
    let kernels = |place, indexes: &[usize]| {
        let share = 1.0 / indexes.len() as f64;
        let shares = indexes.iter().filter_map(|&index| Some((samples[index].1?, share)));
        AwaitedKernels::of(shares, place == WaitPlace::FullQueue || stands_apart(indexes))
    };
    indexes_by_place.iter().map(|(&place, indexes)| (place, kernels(place, indexes))).collect()
}

/// Whether a place's samples follow each other far more often than by chance. Otherwise it takes turns with other waits faster than
/// the timeline can follow. `indexes` are the positions of its samples among those of all waits.
fn stands_apart(indexes: &[usize]) -> bool {
    let steps = (indexes.len() - 1) as f64;
    let by_chance = steps / (indexes[indexes.len() - 1] - indexes[0]) as f64;
    let in_a_row = indexes.windows(2).filter(|pair| pair[0] + 1 == pair[1]).count() as f64 / steps;
    by_chance >= NEARLY_ALL || in_a_row - by_chance >= MAJORITY * (1.0 - by_chance)
}

/// A recording without a timeline has only each kernel's sum. That says nothing about the waits of the start, such as copies.
fn by_sums<'r>(
    work: &GpuWork<'r>,
    subject: &RunLedger,
    places: &FxHashMap<StackId, WaitPlace>,
) -> FxHashMap<WaitPlace, AwaitedKernels<'r>> {
    let waits = subject.entries.iter().filter(|entry| match entry.part {
        RunPart::Loop => true,
        RunPart::StartAndEnd => false,
        RunPart::Whole => matches!(entry.path, CudaPath::Sync | CudaPath::Launch),
    });
    let waits = waits.filter(|entry| entry.waits_in_driver());
    let by_place = ranked(waits.filter_map(|entry| Some((*places.get(&entry.stack?)?, entry.seconds))));
    let in_calls: f64 =
        by_place.iter().filter(|(place, _)| *place != WaitPlace::FullQueue).map(|(_, seconds)| seconds).sum();
    let busy = work.trace.sum_of_kernels(|_| true).time.seconds() + work.trace.copies.time.seconds();
    let whole = busy.max(work.host_waits).max(f64::MIN_POSITIVE);
    let shares =
        work.trace.kernels.iter().filter_map(|kernel| Some((kernel.name.as_deref()?, kernel.time.seconds() / whole)));
    let kernels = |(place, seconds): (WaitPlace, f64)| {
        (place, AwaitedKernels::of(shares.clone(), place == WaitPlace::FullQueue || seconds >= NEARLY_ALL * in_calls))
    };
    by_place.into_iter().map(kernels).collect()
}

impl<'r> AwaitedKernels<'r> {
    fn of(shares: impl Iterator<Item = (&'r str, f64)>, stands_apart: bool) -> Self {
        let mut shares = ranked(shares);
        let all: f64 = shares.iter().map(|(_, share)| share).sum();
        let has_one_kernel = shares.first().is_some_and(|&(_, largest)| largest >= NEARLY_ALL * all);
        shares.retain(|&(_, share)| share >= SMALLEST_AWAITED_KERNEL);
        // Beside one large kernel, a small one is that of a neighbouring wait.
        if has_one_kernel && !stands_apart {
            shares.truncate(1);
        }
        Self { shares, are_its_own: stands_apart || has_one_kernel }
    }
}
