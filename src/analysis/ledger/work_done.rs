//! Signs of how much work a run did. They show when two runs cannot be compared.

use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::{GpuTrace, Run};

#[derive(Clone, Copy, Debug, Default)]
pub struct WorkDone<'r> {
    /// The seconds for which the program ran outside CUDA, without its waits for other ranks.
    pub own_code: f64,
    /// About how often a launch waited for the debugger's backend. That is at least once for each launch.
    pub launch_waits: f64,
    /// The trace of this run. For a run alone, it can be that of a warm-up run which ended in the same way.
    pub trace: Option<&'r GpuTrace>,
}

/// See [`WorkDone::trace`].
pub(super) fn trace_for<'r>(run: &'r Run, is_debugged: bool, stacks: &ClassifiedStacks<'r>) -> Option<&'r GpuTrace> {
    let recording = stacks.recording;
    let warm_up = recording.warm_up().map(|id| &recording.runs[id.index()]);
    let alike = warm_up.filter(|warm_up| !is_debugged && warm_up.own_exit() == run.own_exit());
    run.gpu_trace.as_ref().or_else(|| alike?.gpu_trace.as_ref())
}
