//! Finds out where each thread of a run is at its end, and since when.

use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::{ElfAddress, Micros, Run, StackEndReason, StackId, ThreadId, ThreadState};
use std::borrow::Cow;

/// The calls that lead to the user's innermost line, the outermost first. Two stacks with the same are at the same place.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place<'r>(Vec<(Cow<'r, str>, PlaceInFunction)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum PlaceInFunction {
    Line(u32),
    /// Without debug info, the address tells one call from another.
    Call(ElfAddress),
    Anywhere,
}

impl<'r> Place<'r> {
    pub fn of(stack: StackId, stacks: &ClassifiedStacks<'r>) -> Self {
        let (class, calls) = (stacks.get(stack), stacks.calls(stack));
        let leading =
            calls.iter().enumerate().take(class.site_depth).filter(|(_, call)| call.is_own() || !class.has_own_site());
        let places = leading.map(|(depth, call)| match call.source() {
            Some(source) => (call.name(), PlaceInFunction::Line(source.line)),
            None if depth + 1 < calls.len() => (call.name(), PlaceInFunction::Call(call.frame.address)),
            None => (call.name(), PlaceInFunction::Anywhere),
        });
        Self(places.collect())
    }

    /// A loop that never ends passes several lines of its function.
    pub fn anywhere_in_function(mut self) -> Self {
        if let Some((_, place)) = self.0.last_mut() {
            *place = PlaceInFunction::Anywhere;
        }
        self
    }
}

#[derive(Clone, Default)]
pub struct ThreadHistory {
    /// In order of time.
    pub sightings: Vec<(Micros, StackId)>,
    pub last_state: Option<ThreadState>,
    pub last_sample: Micros,
    /// When it was last seen to have used a CPU.
    pub last_run: Micros,
}

impl ThreadHistory {
    /// The index is that of the thread.
    pub fn all_of(run: &Run, stacks: &ClassifiedStacks) -> Vec<Self> {
        let mut all = vec![Self::default(); run.threads.len()];
        for (at, sample) in run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample))) {
            let history = &mut all[sample.thread.index()];
            history.sightings.extend(sample.stack.map(|stack| (at, stack)));
            if sample.state == ThreadState::Running || (history.last_state.is_some() && sample.growth.timeslices > 0) {
                history.last_run = at;
            }
            history.last_state = Some(sample.state);
            history.last_sample = at;
        }
        for capture in &run.stack_captures {
            all[capture.thread.index()].sightings.extend(capture.stack.map(|stack| (capture.at, stack)));
        }
        let is_complete = |&(_, stack): &(Micros, StackId)| stacks.get(stack).end == StackEndReason::Complete;
        for history in &mut all {
            history.sightings.sort_by_key(|&(at, _)| at);
            if history.sightings.iter().any(is_complete) {
                history.sightings.retain(is_complete);
            }
        }
        for &(thread, stack) in run.stop.iter().flat_map(|stop| &stop.held_stacks) {
            all[ThreadId::index(thread)].sightings = vec![(Micros(0), stack)];
        }
        all
    }

    pub fn is_alive(&self) -> bool {
        self.last_state != Some(ThreadState::Gone)
    }

    /// The commonest stack of the place at which the thread was seen most often from this moment on.
    pub fn usual_stack(&self, since: Micros, stacks: &ClassifiedStacks) -> Option<StackId> {
        let first = self.sightings.partition_point(|&(at, _)| at < since).min(self.sightings.len().checked_sub(1)?);
        let by_stack = ranked(self.sightings[first..].iter().map(|&(_, stack)| (stack, 1.0)));
        let (place, _) =
            ranked(by_stack.iter().map(|&(stack, count)| (Place::of(stack, stacks), count))).into_iter().next()?;
        by_stack.into_iter().map(|(stack, _)| stack).find(|&stack| Place::of(stack, stacks) == place)
    }
}
