//! A run in slices of time and by thread, for the HTML page. It takes one more replay for each thread, so no other format has it.

use super::analyze::Analysis;
use super::ledger::{CostTimeline, LedgerInputs, TimelineDetail};
use super::ranked;
use crate::recording::{ObservedCommand, RunId, Thread, ThreadId};
use std::ops::Range;

/// Times are in seconds from the start of the run.
pub struct RunOverTime<'r> {
    pub timeline: CostTimeline,
    /// The busiest first, and the program's before the debugger's.
    pub threads: Vec<ThreadOverTime<'r>>,
    pub commands: Vec<(Range<f64>, &'r ObservedCommand)>,
    pub steady_phase: Option<Range<f64>>,
}

pub struct ThreadOverTime<'r> {
    pub thread: &'r Thread,
    /// `false` for a thread of the debugger.
    pub is_programs: bool,
    /// Its CPU time in the whole run.
    pub busy: f64,
    /// Booked as if the thread were the whole program.
    pub timeline: CostTimeline,
}

impl<'r> RunOverTime<'r> {
    pub fn of(analysis: &Analysis<'r>, id: RunId, thread_limit: usize) -> Self {
        let (run, inputs) = (&analysis.recording().runs[id.index()], LedgerInputs::of(id, &analysis.stacks));
        let mut selection = analysis.selection_in(id).cloned().unwrap_or_default();
        let allowed = selection.threads.take();
        let threads = (0..run.threads.len()).filter(|&index| allowed.as_ref().is_none_or(|allowed| allowed[index]));
        let mut busiest =
            ranked(threads.map(ThreadId::from_index).map(|thread| (thread, inputs.ran(thread).seconds())));
        busiest.retain(|&(thread, ran)| ran > 0.0 || inputs.is_programs(thread));
        busiest.truncate(thread_limit);
        busiest.sort_by_key(|&(thread, _)| !inputs.is_programs(thread));
        let over_time = |(thread, busy): (ThreadId, f64)| {
            selection.threads = Some((0..run.threads.len()).map(|index| index == thread.index()).collect());
            ThreadOverTime {
                thread: &run.threads[thread.index()],
                is_programs: inputs.is_programs(thread),
                busy,
                timeline: inputs.ledger_with(Some(&selection), TimelineDetail::Stacks).timeline,
            }
        };
        Self {
            timeline: inputs.ledger_with(analysis.selection_in(id), TimelineDetail::Stacks).timeline,
            threads: busiest.into_iter().map(over_time).collect(),
            commands: inputs.command_spans(),
            steady_phase: analysis.steady.and_then(|steady| steady.span_in(id)),
        }
    }
}
