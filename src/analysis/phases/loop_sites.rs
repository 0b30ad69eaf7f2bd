//! The stacks that belong to a program's main loop, and the search for that loop in any run of the program.

use super::loop_search::{FoundLoop, SampledCallPaths, origin};
use super::recurring_costs::recurring_costs;
use crate::analysis::ledger::{LedgerEntry, RunLedger};
use crate::analysis::sample_times::{ConsecutiveSamplesOfStack, SampleTimeSpan, spans_by_key, times_on_stacks};
use crate::analysis::stacks::{CallChainHash, ClassifiedStacks, call_paths};
use crate::analysis::thresholds::{
    FEWEST_PHASE_SAMPLES, FEWEST_RECURRENCES, LONGEST_END_IN_LOOPS, LOOP_PER_PAUSE_IN_PREPARATION, MAJORITY,
    NEARLY_ALL, PHASE_SLACK_IN_GAPS, RECURRING_SHARE_OF_PHASE,
};
use crate::cuda::CudaPath;
use crate::recording::{Micros, StackId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub struct MainLoopStacks {
    /// Of all the recording's stacks, whichever run they are from.
    stacks_in_loop: FxHashSet<StackId>,
    /// The stacks that the debugged run last showed before the loop.
    stacks_before_loop: FxHashSet<StackId>,
    /// The stacks in the loop that compile code, or import a Python module.
    preparing_stacks: FxHashSet<StackId>,
    /// The stacks in a call that waits for the GPU, each with the place of that call.
    gpu_waits: FxHashMap<StackId, CallChainHash>,
}

impl MainLoopStacks {
    /// `None` if the run shows no recurring cost. If the debugger has none, the program's own launches mark the loop.
    pub fn of(debugged: &RunLedger, alone: Option<&RunLedger>, stacks: &ClassifiedStacks) -> Option<Self> {
        let costs = recurring_costs(debugged, stacks);
        let launches: Vec<_> = debugged.sampled_entries().filter(|entry| entry.path == CudaPath::Launch).collect();
        costs.first().or(launches.first())?;
        let (sampled, interval) = (SampledCallPaths::of(debugged.run, stacks), debugged.longest_interval());
        let is_recurring = |found: &FoundLoop| {
            found.paid_seconds >= RECURRING_SHARE_OF_PHASE * found.span.length()
                && found.recurrences >= FEWEST_RECURRENCES
        };
        // One launch that blocks would fill its whole span.
        let has_many_launches = |found: &FoundLoop| {
            (FEWEST_PHASE_SAMPLES as f64 * interval.seconds()..NEARLY_ALL * found.span.length())
                .contains(&found.paid_seconds)
        };
        let mut found = (sampled.find_loop(&costs, interval, stacks).filter(is_recurring))
            .or_else(|| sampled.find_loop(&launches, interval, stacks).filter(has_many_launches))?;
        if sampled.last_sample() - found.span.last > LONGEST_END_IN_LOOPS * found.span.length() {
            return None;
        }
        let unseen = alone.map(|alone| sampled.places_seen_only_alone(&found, debugged, alone, stacks));
        found.paths.extend(unseen.into_iter().flatten());

        let all_stacks = (0..stacks.recording.stacks.len()).map(StackId::from_index);
        let waiting =
            all_stacks.clone().filter(|&stack| matches!(stacks.get(stack).path, CudaPath::Sync | CudaPath::Copy));
        let in_loop =
            all_stacks.filter(|&stack| call_paths(stack, stacks).iter().any(|path| found.paths.contains(path)));
        let before_loop = sampled.by_stack.iter().filter(|(_, span)| span.last < found.span.first);
        let stacks_in_loop: FxHashSet<_> = in_loop.collect();
        Some(Self {
            preparing_stacks: stacks_in_loop
                .iter()
                .copied()
                .filter(|&stack| stacks.get(stack).prepares_code())
                .collect(),
            stacks_in_loop,
            gpu_waits: waiting.filter_map(|stack| Some((stack, call_paths(stack, stacks).pop()?))).collect(),
            stacks_before_loop: before_loop.map(|(stack, _)| *stack).collect(),
        })
    }

    pub fn is_in_loop(&self, entry: &LedgerEntry) -> bool {
        origin(entry).is_some_and(|stack| self.stacks_in_loop.contains(&stack))
    }

    pub fn is_before_loop(&self, entry: &LedgerEntry) -> bool {
        origin(entry).is_some_and(|stack| self.stacks_before_loop.contains(&stack))
    }

    /// Leaves out the first turns of a loop in which its code is compiled or imported. A loop that does so all the time stays whole.
    fn after_preparation(&self, mut in_loop: Vec<ConsecutiveSamplesOfStack>) -> Vec<ConsecutiveSamplesOfStack> {
        let preparing = in_loop.iter().filter(|time| self.preparing_stacks.contains(&time.stack));
        let Some(mut prepared_until) = in_loop.first().map(|time| time.span.first) else { return in_loop };
        let end = in_loop.iter().map(|time| time.span.last).fold(0.0, f64::max);
        let mut longest_pause: f64 = 0.0;
        for time in preparing {
            longest_pause = longest_pause.max(time.span.first - prepared_until);
            prepared_until = prepared_until.max(time.span.last);
        }
        let is_later = |time: &ConsecutiveSamplesOfStack| time.span.first >= prepared_until;
        let samples = |fits: &dyn Fn(&ConsecutiveSamplesOfStack) -> bool| -> usize {
            in_loop.iter().filter(|time| fits(time)).map(|time| time.span.samples).sum()
        };
        let (later, not_preparing) =
            (samples(&is_later), samples(&|time| !self.preparing_stacks.contains(&time.stack)));
        if end - prepared_until >= LOOP_PER_PAUSE_IN_PREPARATION * longest_pause
            && later >= FEWEST_PHASE_SAMPLES
            && later as f64 > MAJORITY * not_preparing as f64
        {
            in_loop.retain(is_later);
        }
        in_loop
    }

    /// `None` if the run has too few samples in the loop, or may have been in it while it was not sampled.
    pub fn phase_in(&self, ledger: &RunLedger) -> Option<Range<f64>> {
        let (in_loop, others): (Vec<_>, Vec<_>) =
            times_on_stacks(ledger.run).into_iter().partition(|time| self.stacks_in_loop.contains(&time.stack));
        let in_loop = self.after_preparation(in_loop);
        let launching = SampleTimeSpan::without_strays(in_loop.iter().map(|time| time.span))?;
        // Launches are asynchronous, so the loop's work ends only with a wait for the GPU that follows it at once.
        let waits = spans_by_key(others.iter().filter_map(|time| Some((self.gpu_waits.get(&time.stack)?, time.span))));
        let follows = |wait: &SampleTimeSpan| {
            wait.first >= launching.first && wait.first <= launching.last + PHASE_SLACK_IN_GAPS * launching.mean_gap()
        };
        let span = waits.into_values().filter(follows).fold(launching, SampleTimeSpan::join);
        // On average the loop began half a gap before its first sample, and ended half a gap after its last.
        let margin = span.mean_gap() / 2.0;
        let is_known =
            launching.samples >= FEWEST_PHASE_SAMPLES && span.length() > 0.0 && ledger.run.start.delay == Micros(0);
        is_known.then(|| (span.first - margin).max(0.0)..(span.last + margin).min(ledger.run.wall().seconds()))
    }
}
