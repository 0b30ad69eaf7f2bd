//! Learns from the debugged run which places in the program belong to its main loop, and finds them in other runs.
//!
//! The places that pay a recurring cost mark the loop in the debugged run. Alone they may be too quick to be sampled,
//! as a line with a breakpoint is. So every other place that is sampled only during the loop counts as part of it too.

use super::call_paths::{CallPathId, call_paths};
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::stop_reasons::StopReason;
use crate::analysis::thresholds::{
    FEWEST_PHASE_SAMPLES, FEWEST_RECURRENCES, LOOP_SPAN_SHARE, NEARLY_ALL, PHASE_SLACK_IN_GAPS,
    RECURRING_SHARE_OF_PHASE, RECURRING_SPAN_SHARE, UNLOADING_SHARE,
};
use crate::cuda::CudaPath;
use crate::recording::{Micros, StackId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The first and the last of some samples, in seconds from the start of the run.
#[derive(Clone, Copy)]
struct SampleTimeSpan {
    first: f64,
    last: f64,
    samples: usize,
}

impl SampleTimeSpan {
    fn join(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            samples: self.samples + other.samples,
        }
    }

    fn length(self) -> f64 {
        self.last - self.first
    }

    fn mean_gap(self) -> f64 {
        self.length() / self.samples.saturating_sub(1).max(1) as f64
    }
}

pub struct MainLoopStacks {
    /// Of all the recording's stacks, whichever run they are from.
    stacks_in_loop: FxHashSet<StackId>,
    /// The stacks that the debugged run last showed before the loop.
    stacks_before_loop: FxHashSet<StackId>,
    /// The stacks in a call that waits for the GPU, each with the place of that call.
    gpu_waits: FxHashMap<StackId, CallPathId>,
}

impl MainLoopStacks {
    /// `None` if the run shows no recurring cost. If the debugger has none, the program's own launches mark the loop.
    pub fn of(debugged: &RunLedger, stacks: &ClassifiedStacks) -> Option<Self> {
        let is_recurring =
            |seconds, switches, phase| seconds >= RECURRING_SHARE_OF_PHASE * phase && switches >= FEWEST_RECURRENCES;
        Self::marked_by(recurring_costs(debugged, stacks), is_recurring, debugged, stacks).or_else(|| {
            let launches = debugged.sampled_entries().filter(|entry| entry.path == CudaPath::Launch).collect();
            // One launch that blocks would fill its whole span.
            let fewest_seconds = FEWEST_PHASE_SAMPLES as f64 * debugged.run.start.interval.seconds();
            Self::marked_by(
                launches,
                |seconds, _, phase| (fewest_seconds..NEARLY_ALL * phase).contains(&seconds),
                debugged,
                stacks,
            )
        })
    }

    /// `is_recurring` gets the seconds and the context switches of the costs in the phase, and the phase's length.
    fn marked_by(
        costs: Vec<&LedgerEntry>,
        is_recurring: impl Fn(f64, f64, f64) -> bool,
        debugged: &RunLedger,
        stacks: &ClassifiedStacks,
    ) -> Option<Self> {
        costs.first()?;
        let by_stack = spans_by_stack(debugged);
        let paths_by_stack: FxHashMap<_, _> =
            by_stack.keys().map(|&stack| (stack, call_paths(stack, stacks))).collect();
        let mut by_path = FxHashMap::default();
        for (stack, paths) in &paths_by_stack {
            paths.iter().for_each(|&path| add(&mut by_path, path, by_stack[stack]));
        }

        let path_of = |entry: &LedgerEntry| paths_by_stack.get(&origin(entry)?)?.last().copied();
        let paying_stacks: FxHashSet<_> = costs.iter().filter_map(|entry| origin(entry)).collect();
        let mut paying = FxHashMap::default();
        for (stack, path) in paying_stacks.iter().filter_map(|stack| Some((stack, paths_by_stack.get(stack)?.last()?)))
        {
            add(&mut paying, *path, by_stack[stack]);
        }
        let longest = paying.values().map(|span| span.length()).reduce(f64::max)?;
        paying.retain(|_, span| span.length() >= RECURRING_SPAN_SHARE * longest);
        let phase = paying.keys().map(|path| by_path[path]).reduce(SampleTimeSpan::join)?;

        let paid = || costs.iter().filter(|entry| path_of(entry).is_some_and(|path| paying.contains_key(&path)));
        // A launch under the sanitizer works in the backend and need not sleep, so its samples count in place of switches.
        let recurrences = |entry: &LedgerEntry| match entry.path {
            CudaPath::Launch => entry.switches.max(entry.seconds / debugged.run.start.interval.seconds()),
            _ => entry.switches,
        };
        if !is_recurring(
            paid().map(|entry| entry.seconds).sum(),
            paid().map(|entry| recurrences(entry)).sum(),
            phase.length(),
        ) {
            return None;
        }
        let slack = PHASE_SLACK_IN_GAPS * phase.mean_gap();
        let is_in_loop = |span: &SampleTimeSpan| {
            span.first >= phase.first - slack
                && span.last <= phase.last + slack
                && span.length() >= LOOP_SPAN_SHARE * phase.length()
        };
        let others = by_path.iter().filter(|(_, span)| is_in_loop(span)).map(|(path, _)| *path);
        let paths: FxHashSet<_> = others.chain(paying.keys().copied()).collect();
        let all_stacks = (0..stacks.recording.stacks.len()).map(StackId::from_index);
        let waiting =
            all_stacks.clone().filter(|&stack| matches!(stacks.get(stack).path, CudaPath::Sync | CudaPath::Copy));
        let in_loop = all_stacks.filter(|&stack| call_paths(stack, stacks).iter().any(|path| paths.contains(path)));
        Some(Self {
            stacks_in_loop: in_loop.collect(),
            gpu_waits: waiting.filter_map(|stack| Some((stack, call_paths(stack, stacks).pop()?))).collect(),
            stacks_before_loop: by_stack
                .iter()
                .filter(|(_, span)| span.last < phase.first)
                .map(|(stack, _)| *stack)
                .collect(),
        })
    }

    pub fn is_in_loop(&self, entry: &LedgerEntry) -> bool {
        origin(entry).is_some_and(|stack| self.stacks_in_loop.contains(&stack))
    }

    pub fn is_before_loop(&self, entry: &LedgerEntry) -> bool {
        origin(entry).is_some_and(|stack| self.stacks_before_loop.contains(&stack))
    }

    /// `None` if the run has too few samples in the loop, or may have been in it while it was not sampled.
    pub fn phase_in(&self, ledger: &RunLedger) -> Option<Range<f64>> {
        let (mut in_loop, mut waits) = (None, FxHashMap::default());
        for (stack, span) in spans_by_stack(ledger) {
            match self.gpu_waits.get(&stack) {
                _ if self.stacks_in_loop.contains(&stack) => {
                    in_loop = Some(in_loop.map_or(span, |known| span.join(known)))
                }
                Some(place) => add(&mut waits, *place, span),
                None => {}
            }
        }
        // Launches are asynchronous, so the loop's work ends only with a wait for the GPU that follows it at once.
        let launching = in_loop?;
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

fn add<K: Eq + std::hash::Hash>(spans: &mut FxHashMap<K, SampleTimeSpan>, key: K, span: SampleTimeSpan) {
    spans.entry(key).and_modify(|known| *known = known.join(span)).or_insert(span);
}

/// The stack of the call that an entry's time is for.
fn origin(entry: &LedgerEntry) -> Option<StackId> {
    entry.requested_by.or(entry.causing_stack())
}

/// A thread that does not change keeps its stack without further samples, so a stack counts at each tick until the next.
fn spans_by_stack(ledger: &RunLedger) -> FxHashMap<StackId, SampleTimeSpan> {
    let (run, roles, mut spans) = (ledger.run, ProcessRoles::of(ledger.run), FxHashMap::default());
    let is_programs =
        |thread: crate::recording::ThreadId| roles.role(run.threads[thread.index()].process) == RoleInRun::Program;
    let mut since_by_thread = FxHashMap::default();
    for (index, tick) in run.ticks.iter().enumerate() {
        for sample in tick.samples.iter().filter(|sample| is_programs(sample.thread)) {
            if let Some((Some(stack), since)) = since_by_thread.insert(sample.thread, (sample.stack, index)) {
                let [first, last] =
                    [since, index.saturating_sub(1).max(since)].map(|index| run.ticks[index].at.seconds());
                add(&mut spans, stack, SampleTimeSpan { first, last, samples: (index - since).max(1) });
            }
        }
    }
    for (stack, since) in since_by_thread.into_values().filter_map(|(stack, since)| Some((stack?, since))) {
        let (first, last) = (run.ticks[since].at.seconds(), run.wall().seconds());
        add(&mut spans, stack, SampleTimeSpan { first, last, samples: run.ticks.len() - since });
    }
    for capture in run.stack_captures.iter().filter(|capture| is_programs(capture.thread)) {
        let at = capture.at.seconds();
        capture
            .stack
            .into_iter()
            .for_each(|stack| add(&mut spans, stack, SampleTimeSpan { first: at, last: at, samples: 1 }));
    }
    spans
}

/// The entries of the debugger's costs that can come again with each turn of a loop. Loading a library or a module is
/// such a cost only in a program that also unloads them.
fn recurring_costs<'l>(ledger: &'l RunLedger, stacks: &ClassifiedStacks) -> Vec<&'l LedgerEntry> {
    let class = |entry: &LedgerEntry| entry.causing_stack().map(|stack| stacks.get(stack));
    let is_load = |entry: &LedgerEntry| {
        matches!(entry.reason(), Some(StopReason::LibraryLoad | StopReason::ModuleLoad))
            || class(entry).is_some_and(|class| class.loads_module || class.ends_in_loader)
    };
    let is_cost = |entry: &&LedgerEntry| {
        let Some(class) = class(entry).filter(|class| !class.starts_cuda && !class.in_import && !class.in_jit) else {
            return false;
        };
        let is_once = matches!(entry.reason(), Some(StopReason::SymbolLoad | StopReason::Debuginfod));
        !is_once && (entry.cost == Cost::Stopped || entry.reason().is_some() || class.in_backend)
    };
    let costs: Vec<_> = ledger.sampled_entries().filter(is_cost).collect();
    let loading = |fits: &dyn Fn(&LedgerEntry) -> bool| {
        costs.iter().filter(|entry| is_load(entry) && fits(entry)).map(|entry| entry.seconds).sum::<f64>()
    };
    let reloads =
        loading(&|entry| class(entry).is_some_and(|class| class.unloads)) > UNLOADING_SHARE * loading(&|_| true);
    costs.into_iter().filter(|entry| reloads || !is_load(entry)).collect()
}
