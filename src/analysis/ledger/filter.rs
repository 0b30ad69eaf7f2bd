//! Picks the threads, stacks and time of a run that a report is about.

use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::{Micros, Run, StackId};
use regex::Regex;
use std::fmt;
use std::ops::Range;

/// The options `--thread`, `--focus`, `--from` and `--to`.
#[derive(Clone, Debug, Default)]
pub struct ReportFilter {
    /// A name or a thread id.
    pub thread: Option<String>,
    /// Must match the name of a function or a module anywhere on a stack, or of the kernel that it waits for.
    pub focus: Option<Regex>,
    /// Both count from the start of each run.
    pub from: Option<Micros>,
    pub to: Option<Micros>,
}

/// A filter as it applies to one run. The default selects the whole run.
#[derive(Clone, Default)]
pub struct FilterWithinRun {
    /// One flag for each thread. Those selected are booked as if they were the whole program, even the debugger's.
    pub threads: Option<Vec<bool>>,
    /// One flag for each stack of the recording.
    pub(super) stacks: Option<Vec<bool>>,
    pub(super) window: Option<Range<Micros>>,
}

impl ReportFilter {
    pub fn is_empty(&self) -> bool {
        self.thread.is_none() && self.focus.is_none() && !self.has_window()
    }

    pub fn has_window(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// `awaits` says whether a stack waits mostly for kernels whose frames match.
    pub fn select(
        &self,
        run: &Run,
        stacks: &ClassifiedStacks,
        awaits: impl Fn(StackId, &Regex) -> bool,
    ) -> FilterWithinRun {
        let threads = |wanted: &String| {
            run.threads.iter().map(|thread| thread.name == *wanted || thread.tid.to_string() == *wanted).collect()
        };
        let matching_stacks = |focus: &Regex| {
            let fits = |index| {
                let calls = stacks.calls(StackId::from_index(index));
                calls.iter().any(|call| focus.is_match(&call.name()) || focus.is_match(call.module_name()))
                    || awaits(StackId::from_index(index), focus)
            };
            (0..stacks.recording.stacks.len()).map(fits).collect()
        };
        FilterWithinRun {
            threads: self.thread.as_ref().map(threads),
            stacks: self.focus.as_ref().map(matching_stacks),
            window: self.has_window().then(|| self.from.unwrap_or_default()..self.to.unwrap_or(Micros(u64::MAX))),
        }
    }
}

impl FilterWithinRun {
    pub(super) fn has_stack(&self, stack: Option<StackId>) -> bool {
        self.stacks.as_ref().is_none_or(|stacks| stack.is_some_and(|stack| stacks[stack.index()]))
    }

    pub(super) fn has_moment(&self, at: Micros) -> bool {
        self.window.as_ref().is_none_or(|window| window.contains(&at))
    }

    /// The selected time, in seconds from the start of the run.
    pub(super) fn stretch(&self, run: &Run) -> Range<f64> {
        let Range { start, end } = self.window.clone().unwrap_or(Micros(0)..run.wall());
        start.min(run.wall()).seconds()..end.min(run.wall()).seconds()
    }
}

impl fmt::Display for ReportFilter {
    /// Writes the filter as command-line options.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            self.thread.as_ref().map(|thread| format!("--thread {thread}")),
            self.focus.as_ref().map(|focus| format!("--focus '{focus}'")),
            self.from.map(|time| format!("--from {}s", time.seconds())),
            self.to.map(|time| format!("--to {}s", time.seconds())),
        ];
        f.write_str(&options.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
