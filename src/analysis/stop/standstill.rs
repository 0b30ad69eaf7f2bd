//! Recognizes a job that already hangs, in a run that `attach` or `--duration` has sampled.

use super::processes::StoppedProcess;
use super::threads::{Place, ThreadHistory};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::thresholds::{MAJORITY, SHORTEST_STANDSTILL};
use crate::cuda::CudaPath;
use crate::recording::{Micros, Run, StackId, ThreadState, WaitKind};
use rustc_hash::FxHashMap;

/// The moment from which each process stays where it is, and one of them waits for another or for the GPU.
pub fn standstill_since(run: &Run, histories: &[ThreadHistory], stacks: &ClassifiedStacks) -> Option<Micros> {
    let processes = StoppedProcess::all_of(run, histories.to_vec(), run.wall(), stacks);
    let peers = || processes.iter().filter(|process| process.is_peer);
    let last_end = histories.iter().filter(|history| !history.is_alive()).map(|history| history.last_sample).max();
    let mut since = last_end.unwrap_or_default().max(run.start.delay);
    for process in peers() {
        process.stack?;
        since = since.max(process.record.last_write.unwrap_or_default());
        for (index, (_, history)) in process.threads.iter().enumerate() {
            let is_users = history.sightings.iter().any(|&(_, stack)| stacks.get(stack).has_own_site());
            if is_users || index == 0 {
                since = since.max(arrival(history, stacks));
            }
        }
    }
    let blocked_since = peers().filter_map(|process| blocked_since(process, stacks)).min()?;
    let since = since.max(blocked_since);
    let length = (run.wall() - since.min(run.wall())).seconds();
    (length >= SHORTEST_STANDSTILL.max(MAJORITY * (run.wall().seconds() - run.start.delay.seconds()))).then_some(since)
}

fn awaits_others(stack: StackId, stacks: &ClassifiedStacks) -> bool {
    let class = stacks.get(stack);
    class.rank_wait.is_some() || matches!(class.path, CudaPath::Sync | CudaPath::Copy)
}

/// The first sighting of the thread at the place where it ends.
fn arrival(history: &ThreadHistory, stacks: &ClassifiedStacks) -> Micros {
    let Some(&(_, last)) = history.sightings.last() else { return Micros(0) };
    let is_in_wait = awaits_others(last, stacks);
    let place_of = |stack| {
        let place = Place::of(stack, stacks);
        (if is_in_wait { place } else { place.anywhere_in_function() }, awaits_others(stack, stacks))
    };
    let (final_place, mut known) = (place_of(last), FxHashMap::default());
    let is_there =
        |&&(_, stack): &&(Micros, StackId)| *known.entry(stack).or_insert_with(|| place_of(stack) == final_place);
    history.sightings.iter().rev().take_while(is_there).last().map_or(Micros(0), |&(at, _)| at)
}

/// A wait for a lock is a deadlock only once no thread runs that could end it.
fn blocked_since(process: &StoppedProcess, stacks: &ClassifiedStacks) -> Option<Micros> {
    let (stack, histories) = (process.stack?, || process.threads.iter().map(|(_, history)| history));
    // A loop over long kernels is nearly always in its wait too, and a run that dbgprof has started is meant to explain that.
    let may_be_hung_gpu = process.run.start.attached_to.is_some();
    if stacks.get(stack).rank_wait.is_some() || (may_be_hung_gpu && awaits_others(stack, stacks)) {
        return Some(Micros(0));
    }
    let awaits = |history: &ThreadHistory, kind| history.last_state == Some(ThreadState::Asleep(kind));
    let is_users =
        |history: &&ThreadHistory| history.sightings.last().is_some_and(|&(_, stack)| stacks.get(stack).has_own_site());
    let is_deadlock = histories().filter(is_users).any(|history| awaits(history, WaitKind::Lock))
        && histories()
            .filter(is_users)
            .all(|history| awaits(history, WaitKind::Lock) || awaits(history, WaitKind::Join));
    histories().map(|history| history.last_run).max().filter(|_| is_deadlock)
}
