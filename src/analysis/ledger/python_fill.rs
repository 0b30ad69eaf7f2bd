//! Fills in the Python frames of samples that have none.
//!
//! A thread that wakes while it is read gives its native stack only, as is common in the short waits of a launch loop.
//! Such a sample is booked like one without a stack: to the nearest stack of its thread. Here that stack must also have
//! exactly the same native frames.

use crate::analysis::nearest::nearest;
use crate::analysis::thresholds::STACK_REACH;
use crate::recording::{Micros, Recording, Run, StackId, ThreadId};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

/// Numbers the distinct sequences of native frames in a recording.
type NativeStackNumber = usize;

#[derive(Default)]
pub struct PythonFrameFiller {
    without_python: FxHashMap<StackId, NativeStackNumber>,
    /// The stacks with Python frames, in order of time.
    with_python: FxHashMap<(ThreadId, NativeStackNumber), Vec<(Micros, StackId)>>,
}

impl PythonFrameFiller {
    pub fn of(run: &Run, recording: &Recording) -> Self {
        let mut filler = Self::default();
        if run.python.is_empty() {
            return filler;
        }
        let samples =
            run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample.thread, sample.stack)));
        let captures = run.stack_captures.iter().map(|capture| (capture.at, capture.thread, capture.stack));
        let (mut numbers, mut known) = (IndexSet::new(), FxHashMap::default());
        for (at, thread, stack) in samples.chain(captures) {
            let Some(stack) = stack else { continue };
            let (number, has_python) = *known.entry(stack).or_insert_with(|| {
                let frames = &recording.stacks[stack.index()].frames;
                let native: Vec<_> = frames.iter().filter(|id| recording.frames[id.index()].module.is_some()).collect();
                let has_python = native.len() < frames.len();
                (numbers.insert_full(native).0, has_python)
            });
            match has_python {
                true => filler.with_python.entry((thread, number)).or_default().push((at, stack)),
                false => _ = filler.without_python.insert(stack, number),
            }
        }
        filler.with_python.values_mut().for_each(|stacks| stacks.sort_unstable());
        filler
    }

    /// Returns `stack` itself if it has Python frames, or if no stack near `at` can stand in for it.
    pub fn fill(&self, stack: StackId, thread: ThreadId, at: Micros) -> StackId {
        let alike = self.without_python.get(&stack).and_then(|&number| self.with_python.get(&(thread, number)));
        alike.and_then(|stacks| nearest(stacks, at, STACK_REACH)).unwrap_or(stack)
    }
}
