//! Decides what is known about the kernel of a stop, and about its launch.

use super::processes::StoppedProcess;
use crate::analysis::stacks::ClassifiedStacks;
use crate::cpp_names::identifier;
use crate::cuda::CudaPath;
use crate::cuda::variables::are_launches_blocking;
use crate::recording::{DebuggersGpuAnswer, FunctionAndLine, RecordedLaunch, RecordedStop, StackId, StopTrigger};

pub struct StoppedKernel<'r> {
    pub name: Option<&'r str>,
    /// The innermost first.
    pub frames: Vec<FunctionAndLine>,
    /// The launch, and the stack that made it.
    pub launch: Option<(&'r RecordedLaunch, StackId)>,
    pub answer: Option<&'r DebuggersGpuAnswer>,
    pub are_launches_blocking: bool,
}

impl<'r> StoppedKernel<'r> {
    /// `None` if the stop has nothing to do with the GPU.
    pub fn of(stop: &'r RecordedStop, process: &StoppedProcess<'r>, stacks: &ClassifiedStacks<'r>) -> Option<Self> {
        let answer = stop.gpu_answer.as_ref();
        let named = answer.and_then(|answer| answer.kernel.as_deref());
        let are_launches_blocking = are_launches_blocking(&process.record.environment);
        let held = stop.held_stacks.iter().map(|&(thread, stack)| (process.run.threads[thread.index()].tid, stack));
        let launching: Vec<_> = held.filter(|&(_, stack)| stacks.get(stack).path == CudaPath::Launch).collect();
        let launch = stop.last_launch.as_ref().and_then(|launch| {
            let &(_, stack) = launching.iter().find(|&&(thread, _)| launch.thread == Some(thread))?;
            let is_the_one = match stop.trigger {
                StopTrigger::Launch(_) => launch.thread == stop.thread,
                // Unless each launch waits for its kernel, the host is many launches ahead. A graph's replay does not wait.
                StopTrigger::DeviceException if are_launches_blocking && launching.len() == 1 => {
                    // The fault of a warp that has ended is raised only in a later launch. A warp that has the focus has not ended.
                    let is_in_time = launch.follows_probes || answer.is_some_and(|answer| answer.grid.is_some());
                    is_in_time
                        && (!stop.uses_graphs
                            || named.is_some_and(|name| identifier(name) == identifier(&launch.kernel)))
                }
                _ => false,
            };
            is_the_one.then_some((launch, stack))
        });
        let mut frames = answer.map(|answer| answer.frames.clone()).unwrap_or_default();
        if let Some(source) = stop.assertion.clone().filter(|_| frames.iter().all(|frame| frame.source.is_none())) {
            frames = vec![FunctionAndLine { function: None, source: Some(source) }];
        }
        let name = launch.map(|(launch, _)| &*launch.kernel).or(named);
        (answer.is_some() || launch.is_some() || stop.trigger == StopTrigger::DeviceException).then_some(Self {
            name,
            frames,
            launch,
            answer,
            are_launches_blocking,
        })
    }
}
