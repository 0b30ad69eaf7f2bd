//! Learns from the debugged run which places in the program belong to its main loop.
//!
//! The place that pays the most of a recurring cost marks the loop. Alone it may be too quick to be sampled, as a line
//! with a breakpoint is. So the places that take turns with it count as part of the loop too.

use crate::analysis::ledger::{LedgerEntry, RunLedger};
use crate::analysis::sample_times::{ConsecutiveSamplesOfStack, SampleTimeSpan, spans_by_key, times_on_stacks};
use crate::analysis::stacks::{CallChainHash, ClassifiedStacks, call_paths};
use crate::analysis::thresholds::{
    FEWEST_PHASE_SAMPLES, FEWEST_RECURRENCES, LOOP_SPAN_SHARE, MAJORITY, PHASE_SLACK_IN_GAPS, RIVAL_LOOP_COST_SHARE,
    TAKING_TURNS_SHARE,
};
use crate::cuda::CudaPath;
use crate::recording::{Micros, Run, StackId};
use rustc_hash::{FxHashMap, FxHashSet};

/// One run's samples, with the chains of the user's calls in them.
pub struct SampledCallPaths {
    times: Vec<ConsecutiveSamplesOfStack>,
    pub by_stack: FxHashMap<StackId, SampleTimeSpan>,
    paths_by_stack: FxHashMap<StackId, Vec<CallChainHash>>,
    by_path: FxHashMap<CallChainHash, SampleTimeSpan>,
}

/// A loop in the debugged run, and the recurring cost that it pays.
pub struct FoundLoop {
    pub span: SampleTimeSpan,
    pub paths: FxHashSet<CallChainHash>,
    pub paid_seconds: f64,
    /// About how many stops or waits that cost had.
    pub recurrences: f64,
}

/// The stack of the call that an entry's time is for.
pub fn origin(entry: &LedgerEntry) -> Option<StackId> {
    entry.requested_by.or(entry.causing_stack())
}

impl SampledCallPaths {
    pub fn of(run: &Run, stacks: &ClassifiedStacks) -> Self {
        let times = times_on_stacks(run);
        let by_stack = spans_by_key(times.iter().map(|time| (time.stack, time.span)));
        let paths_by_stack: FxHashMap<_, _> =
            by_stack.keys().map(|&stack| (stack, call_paths(stack, stacks))).collect();
        let by_path = spans_by_key(
            paths_by_stack.iter().flat_map(|(stack, paths)| paths.iter().map(|&path| (path, by_stack[stack]))),
        );
        Self { times, by_stack, paths_by_stack, by_path }
    }

    /// In seconds from the start of the run. The debugger's own exit comes later.
    pub fn last_sample(&self) -> f64 {
        self.by_stack.values().fold(0.0, |last, span| span.last.max(last))
    }

    /// The whole chain of a stack, down to its innermost line.
    fn place_of(&self, stack: StackId) -> Option<CallChainHash> {
        self.paths_by_stack.get(&stack)?.last().copied()
    }

    fn times_at<'s>(
        &'s self,
        places: &'s FxHashSet<CallChainHash>,
    ) -> impl Iterator<Item = &'s ConsecutiveSamplesOfStack> + Clone {
        self.times.iter().filter(|time| self.place_of(time.stack).is_some_and(|place| places.contains(&place)))
    }

    /// `None` if none of the costs has a place, or if two loops that follow each other share them.
    pub fn find_loop(&self, costs: &[&LedgerEntry], interval: Micros, stacks: &ClassifiedStacks) -> Option<FoundLoop> {
        let mut paid_by_place: FxHashMap<CallChainHash, (f64, f64)> = FxHashMap::default();
        for (place, entry) in costs.iter().filter_map(|entry| Some((self.place_of(origin(entry)?)?, entry))) {
            // A launch under the sanitizer works in the backend and need not sleep, so its samples count too.
            let samples = if entry.path == CudaPath::Launch { entry.seconds / interval.seconds() } else { 0.0 };
            let (seconds, recurrences) = paid_by_place.entry(place).or_default();
            (*seconds, *recurrences) = (*seconds + entry.seconds, *recurrences + entry.switches.max(samples));
        }
        let paying_stacks: FxHashSet<_> = costs.iter().filter_map(|entry| origin(entry)).collect();
        let paying = spans_by_key(
            paying_stacks.iter().filter_map(|&stack| Some((self.place_of(stack)?, self.by_stack[&stack]))),
        );
        // One long wait, such as that for the GPU after a loop, must not outweigh a place that pays again and again.
        let weight = |place: &CallChainHash| {
            let (seconds, recurrences) = paid_by_place[place];
            seconds * paying[place].length() * recurrences.min(FEWEST_RECURRENCES)
        };
        let main_place = *paying.keys().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;

        let mut paths = self.places_taking_turns_with(main_place, stacks)?;
        let span = SampleTimeSpan::without_strays(self.times_at(&paths).map(|time| time.span))?;
        let is_part = |path: &CallChainHash, other: SampleTimeSpan| {
            span.contains(other, PHASE_SLACK_IN_GAPS * span.mean_gap())
                && (other.length() >= LOOP_SPAN_SHARE * span.length() || paying.contains_key(path))
        };
        paths.extend(self.by_path.iter().filter(|&(path, &other)| is_part(path, other)).map(|(path, _)| *path));

        let paid_where = |fits: &dyn Fn(&CallChainHash) -> bool| {
            let paid = paid_by_place.iter().filter(|(place, _)| fits(place));
            paid.fold((0.0, 0.0), |sums, (_, paid)| (sums.0 + paid.0, sums.1 + paid.1))
        };
        let (paid_seconds, recurrences) = paid_where(&|place| paths.contains(place));
        let (paid_by_rivals, rivals_recurrences) = paid_where(&|place| {
            let other = paying[place];
            other.length() >= LOOP_SPAN_SHARE * span.length()
                && other.overlap(span) < MAJORITY * other.length().min(span.length())
        });
        (paid_by_rivals < RIVAL_LOOP_COST_SHARE * paid_seconds || rivals_recurrences < FEWEST_RECURRENCES)
            .then_some(FoundLoop { span, paths, paid_seconds, recurrences })
    }

    /// The place itself, and those to which its threads keep coming between its first and its last sample.
    fn places_taking_turns_with(
        &self,
        place: CallChainHash,
        stacks: &ClassifiedStacks,
    ) -> Option<FxHashSet<CallChainHash>> {
        let mut places = FxHashSet::from_iter([place]);
        let span = SampleTimeSpan::without_strays(self.times_at(&places).map(|time| time.span))?;
        let threads: FxHashSet<_> = self.times_at(&places).map(|time| time.thread).collect();
        let between = self.times.iter().filter(|time| {
            threads.contains(&time.thread) && span.contains(time.span, 0.0) && stacks.get(time.stack).has_own_site()
        });
        let others = spans_by_key(between.filter_map(|time| Some((self.place_of(time.stack)?, time.span))));
        places.extend(
            others
                .into_iter()
                .filter(|(_, other)| other.length() >= TAKING_TURNS_SHARE * span.length())
                .map(|(place, _)| place),
        );
        Some(places)
    }

    /// A thread that runs only briefly between stops gives no stacks of its work. This returns the places that must
    /// have been in such a loop: those that take long alone, and that the debugged run shows nowhere outside the loop.
    pub fn places_seen_only_alone(
        &self,
        found: &FoundLoop,
        debugged: &RunLedger,
        alone: &RunLedger,
        stacks: &ClassifiedStacks,
    ) -> Vec<CallChainHash> {
        let is_in_loop = |at: Micros| (found.span.first..=found.span.last).contains(&at.seconds());
        let attempts = || debugged.run.stack_captures.iter().filter(|attempt| is_in_loop(attempt.at));
        let stacks_taken = attempts().filter(|attempt| attempt.stack.is_some()).count();
        if stacks_taken >= FEWEST_PHASE_SAMPLES && stacks_taken as f64 >= MAJORITY * attempts().count() as f64 {
            return Vec::new();
        }
        let (alone, slack) = (Self::of(alone.run, stacks), PHASE_SLACK_IN_GAPS * found.span.mean_gap());
        let mut spans_by_place: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (place, span) in alone.times.iter().filter_map(|time| Some((alone.place_of(time.stack)?, time.span))) {
            spans_by_place.entry(place).or_default().push(span);
        }
        let joined = |(place, spans): (_, Vec<_>)| Some((place, SampleTimeSpan::without_strays(spans.into_iter())?));
        let mut places: FxHashMap<_, _> = spans_by_place.into_iter().filter_map(joined).collect();
        // These include the places of a program that has gone on to start the loop's with `execve`. Alone, that may go unseen.
        let seen_stacks: FxHashSet<_> = debugged.sampled_entries().filter_map(origin).collect();
        let seen_anywhere: FxHashSet<_> = seen_stacks.into_iter().flat_map(|stack| call_paths(stack, stacks)).collect();
        places.retain(|place, span| {
            let could_have_run = MAJORITY * span.length() <= found.span.length() - found.paid_seconds;
            let seen = self.by_path.get(place);
            could_have_run && seen.map_or(!seen_anywhere.contains(place), |&seen| found.span.contains(seen, slack))
        });
        let Some(longest) = places.values().copied().max_by(|a, b| a.length().total_cmp(&b.length())) else {
            return Vec::new();
        };
        places.retain(|_, span| span.length() >= LOOP_SPAN_SHARE * longest.length());
        let is_one_loop = places.values().all(|span| span.overlap(longest) >= MAJORITY * span.length());
        let samples: usize = places.values().map(|span| span.samples).sum();
        places.into_keys().filter(|_| is_one_loop && samples >= FEWEST_PHASE_SAMPLES).collect()
    }
}
