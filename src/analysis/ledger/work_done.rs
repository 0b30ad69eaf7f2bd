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
    /// For a run alone, the warm-up run, if that ended in the same way.
    pub warm_up: Option<&'r Run>,
}

/// See [`WorkDone::warm_up`].
pub(super) fn warm_up_like<'r>(run: &Run, is_debugged: bool, stacks: &ClassifiedStacks<'r>) -> Option<&'r Run> {
    let recording = stacks.recording;
    let warm_up = recording.warm_up().map(|id| &recording.runs[id.index()]);
    warm_up.filter(|warm_up| !is_debugged && warm_up.own_exit() == run.own_exit())
}
