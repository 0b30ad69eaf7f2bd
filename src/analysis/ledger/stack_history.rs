//! All that was seen of one thread, for filling in the moments at which it gave no stack.
//!
//! States carry the time, and stacks only divide it: a thread that changes state every few microseconds gives a state
//! at each tick, but a stack only now and then.

use crate::analysis::nearest::nearest;
use crate::recording::{CounterDeltas, Micros, PageFaultKind, Run, StackId, ThreadState};
use std::collections::BTreeMap;

/// A stack says nothing about moments further from it than this.
const REACH: Micros = Micros::SECOND;
/// Waits for a CPU and dbgprof's own stops are spread over the running time of windows this long.
const WINDOW: Micros = Micros(200_000);
/// A thread that is woken by another waits for less than this on a machine with a CPU to spare.
const WAKE_UP: Micros = Micros(250);

/// Turns on a CPU in one window.
const STORM: u64 = 200;

pub type ObservedStack = (StackId, Option<PageFaultKind>);

#[derive(Default)]
pub struct StackHistory {
    running: Vec<(Micros, ObservedStack)>,
    /// The scheduler preempts at system calls far more often than elsewhere, so these are only second best.
    queued: Vec<(Micros, ObservedStack)>,
    asleep: Vec<(Micros, ObservedStack)>,
    held: Vec<(Micros, ObservedStack)>,
    windows: BTreeMap<u64, SchedulingWindow>,
    pub growth: CounterDeltas,
}

#[derive(Clone, Copy, Default)]
pub struct SchedulingWindow {
    growth: CounterDeltas,
    observed: Micros,
    /// dbgprof's own stops.
    catches: u64,
    /// Samples that found the thread newly held or asleep.
    halts: u64,
    was_held: bool,
    /// The time of the ticks that found it runnable.
    runnable: Micros,
}

impl SchedulingWindow {
    fn share(&self, part: Micros) -> f64 {
        if part == Micros(0) {
            0.0
        } else {
            part.seconds() / (self.growth.ran + self.queued() + self.observed).seconds()
        }
    }

    pub fn is_storm_of_stops(&self) -> bool {
        self.was_held && self.growth.timeslices.saturating_sub(self.catches) >= STORM
    }

    /// The kernel does not count the time that an idle CPU takes to wake up for a thread. In a storm of stops that is
    /// most of the time for which the thread is runnable.
    fn queued(&self) -> Micros {
        let off_cpu =
            if self.is_storm_of_stops() { self.runnable - self.growth.ran - self.observed } else { Micros(0) };
        self.growth.queued.max(off_cpu)
    }

    /// Of the time for which the thread was runnable.
    pub fn observer_share(&self) -> f64 {
        self.share(self.observed)
    }

    pub fn queued_share(&self) -> f64 {
        self.share(self.queued())
    }

    pub fn is_contended(&self) -> bool {
        self.growth.queued.0 >= WAKE_UP.0.saturating_mul(self.growth.timeslices)
    }

    /// How many of the thread's halts each one that was seen stands for.
    pub fn switches_per_halt(&self) -> f64 {
        (self.growth.timeslices.saturating_sub(self.catches) as f64 / self.halts.max(1) as f64).max(1.0)
    }
}

impl StackHistory {
    /// By thread.
    pub fn of(run: &Run) -> Vec<Self> {
        let mut all: Vec<Self> = run.threads.iter().map(|_| Self::default()).collect();
        for (at, sample) in run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample))) {
            let thread = &mut all[sample.thread.index()];
            thread.growth += sample.growth;
            let window = thread.windows.entry(at.0 / WINDOW.0).or_default();
            window.growth += sample.growth;
            window.was_held |= matches!(sample.state, ThreadState::Held(_));
            window.runnable += if sample.state == ThreadState::Running { run.start.interval } else { Micros(0) };
            let stacks = match sample.state {
                ThreadState::Asleep(_) => &mut thread.asleep,
                ThreadState::Held(_) => &mut thread.held,
                _ => continue,
            };
            window.halts += 1;
            stacks.extend(sample.stack.map(|stack| (at, (stack, None))));
        }
        for catch in &run.stack_captures {
            let thread = &mut all[catch.thread.index()];
            let window = thread.windows.entry(catch.at.0 / WINDOW.0).or_default();
            window.observed += catch.held;
            window.catches += u64::from(catch.held > Micros(0));
            let stacks = if catch.was_queued { &mut thread.queued } else { &mut thread.running };
            stacks.extend(catch.stack.map(|stack| (catch.at, (stack, catch.fault))));
        }
        all.iter_mut()
            .flat_map(|thread| [&mut thread.running, &mut thread.queued])
            .for_each(|stacks| stacks.sort_unstable());
        all
    }

    /// What was seen in this state nearest to `at`.
    pub fn nearest(&self, state: ThreadState, at: Micros) -> Option<ObservedStack> {
        let stacks = match state {
            ThreadState::Running | ThreadState::Observed => {
                return nearest(&self.running, at, REACH).or_else(|| nearest(&self.queued, at, REACH));
            }
            ThreadState::Asleep(_) => &self.asleep,
            ThreadState::Held(_) => &self.held,
            ThreadState::Suspended | ThreadState::Gone => return None,
        };
        nearest(stacks, at, REACH)
    }

    pub fn some_stack(&self) -> Option<StackId> {
        [&self.running, &self.asleep, &self.held].into_iter().find_map(|stacks| Some(stacks.last()?.1.0))
    }

    pub fn window(&self, at: Micros) -> SchedulingWindow {
        self.windows.get(&(at.0 / WINDOW.0)).copied().unwrap_or_default()
    }
}
