//! When each of the program's stacks was sampled.

use crate::analysis::roles::{ProcessRoles, RoleInRun};
use crate::analysis::thresholds::{STRAY_CLUSTER_SHARE, STRAY_GAP_SHARE};
use crate::recording::{Process, Run, StackId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;

/// The first and the last of some samples, in seconds from the start of the run.
#[derive(Clone, Copy)]
pub struct SampleTimeSpan {
    pub first: f64,
    pub last: f64,
    pub samples: usize,
}

/// The samples in a row in which one thread had one stack.
#[derive(Clone, Copy)]
pub struct ConsecutiveSamplesOfStack {
    pub stack: StackId,
    pub thread: ThreadId,
    pub span: SampleTimeSpan,
}

impl SampleTimeSpan {
    pub fn join(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            samples: self.samples + other.samples,
        }
    }

    pub fn length(self) -> f64 {
        self.last - self.first
    }

    pub fn mean_gap(self) -> f64 {
        self.length() / self.samples.saturating_sub(1).max(1) as f64
    }

    pub fn contains(self, other: Self, slack: f64) -> bool {
        other.first >= self.first - slack && other.last <= self.last + slack
    }

    /// The seconds that the two spans share.
    pub fn overlap(self, other: Self) -> f64 {
        (self.last.min(other.last) - self.first.max(other.first)).max(0.0)
    }

    /// Joins spans that are in order of time. A few samples far before or after the rest are left out, such as those of
    /// some steps that warm a loop up.
    pub fn without_strays(spans: impl Iterator<Item = Self> + Clone) -> Option<Self> {
        let all = spans.clone().reduce(Self::join)?;
        let mut clusters: Vec<Self> = Vec::new();
        for span in spans {
            match clusters.last_mut() {
                Some(last) if span.first - last.last < STRAY_GAP_SHARE * all.length() => *last = last.join(span),
                _ => clusters.push(span),
            }
        }
        let is_main = |cluster: &&Self| cluster.samples as f64 >= (1.0 - STRAY_CLUSTER_SHARE) * all.samples as f64;
        Some(*clusters.iter().find(is_main).unwrap_or(&all))
    }
}

pub fn spans_by_key<K: Eq + Hash>(
    spans: impl IntoIterator<Item = (K, SampleTimeSpan)>,
) -> FxHashMap<K, SampleTimeSpan> {
    let mut by_key = FxHashMap::default();
    for (key, span) in spans {
        by_key.entry(key).and_modify(|known: &mut SampleTimeSpan| *known = known.join(span)).or_insert(span);
    }
    by_key
}

/// In order of time. A thread that does not change keeps its stack without further samples, so a stack counts at each
/// tick until the next.
pub fn times_on_stacks(run: &Run) -> Vec<ConsecutiveSamplesOfStack> {
    let (roles, mut times) = (ProcessRoles::of(run), Vec::new());
    // What a process does before its last `execve`, as a wrapper script, is part of the start.
    let is_replaced_by =
        |process: &Process| process.origin.filter(|origin| run.processes[origin.index()].pid == process.pid);
    let wrappers: FxHashSet<_> = run.processes.iter().filter_map(is_replaced_by).collect();
    let is_programs = |thread: ThreadId| {
        let process = run.threads[thread.index()].process;
        roles.role(process) == RoleInRun::Program && !wrappers.contains(&process)
    };
    let mut add = |thread, stack: Option<StackId>, first, last, samples| {
        times.extend(stack.map(|stack| ConsecutiveSamplesOfStack {
            stack,
            thread,
            span: SampleTimeSpan { first, last, samples },
        }));
    };
    let (time_of, mut since_by_thread) = (|tick: usize| run.ticks[tick].at.seconds(), FxHashMap::default());
    for (index, tick) in run.ticks.iter().enumerate() {
        for sample in tick.samples.iter().filter(|sample| is_programs(sample.thread)) {
            if let Some((stack, since)) = since_by_thread.insert(sample.thread, (sample.stack, index)) {
                let last = index.saturating_sub(1).max(since);
                add(sample.thread, stack, time_of(since), time_of(last), last - since + 1);
            }
        }
    }
    for (thread, (stack, since)) in since_by_thread {
        add(thread, stack, time_of(since), run.wall().seconds(), run.ticks.len() - since);
    }
    for capture in run.stack_captures.iter().filter(|capture| is_programs(capture.thread)) {
        add(capture.thread, capture.stack, capture.at.seconds(), capture.at.seconds(), 1);
    }
    times.sort_by(|a, b| a.span.first.total_cmp(&b.span.first));
    times
}
