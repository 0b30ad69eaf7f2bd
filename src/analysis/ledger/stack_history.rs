//! The stacks and scheduler counters of one thread over a run. They fill in the ticks at which it gave no stack.
//!
//! A thread's time is measured by its states, and stacks only divide the time of each state. A thread that changes
//! state every few microseconds gives a state at each tick, but a stack only now and then.

use crate::analysis::nearest::{nearest, nearest_with_time, reach_at};
use crate::analysis::thresholds::{
    FEWEST_STOPS_IN_A_WINDOW, FEWEST_TICKS_IN_A_WINDOW, LONGEST_WAKE_UP, MAJORITY, RUNNING_STACK_REACHES,
    SCHEDULING_WINDOW, STACK_REACH, TIME_BETWEEN_FREQUENT_STOPS, TIME_SLICE,
};
use crate::recording::{IntervalChange, Micros, PageFaultKind, Run, StackId, ThreadCounterDeltas, ThreadState};
use std::collections::BTreeMap;

pub type StackWithPageFault = (StackId, Option<PageFaultKind>);

#[derive(Default)]
pub struct ThreadStackHistory {
    running: Vec<(Micros, StackWithPageFault)>,
    /// The scheduler preempts at system calls far more often than elsewhere, so these stacks are biased.
    /// They are used only where `running` has none as near.
    queued: Vec<(Micros, StackWithPageFault)>,
    asleep: Vec<(Micros, StackWithPageFault)>,
    held: Vec<(Micros, StackWithPageFault)>,
    /// The attempts to take a running stack that came too late.
    too_late: Vec<(Micros, ())>,
    /// The key is the start of the window.
    windows: BTreeMap<Micros, ThreadSchedulingWindow>,
    /// Whether any stack of the running thread was in a page fault.
    has_faults: bool,
    pub growth: ThreadCounterDeltas,
}

/// How one thread was scheduled during one short stretch of the run.
#[derive(Clone, Copy, Default)]
pub struct ThreadSchedulingWindow {
    length: Micros,
    growth: ThreadCounterDeltas,
    /// How long dbgprof kept the thread stopped.
    observed: Micros,
    /// How often dbgprof stopped the thread.
    own_stops: u64,
    /// Samples that found the thread newly held or asleep.
    halts: u64,
    /// Those of them that found it held.
    holds: u64,
    /// The time of the ticks that found it runnable.
    runnable: Micros,
}

impl ThreadSchedulingWindow {
    fn share(&self, part: Micros) -> f64 {
        if part == Micros(0) {
            0.0
        } else {
            part.seconds() / (self.growth.ran + self.queued() + self.observed).seconds()
        }
    }

    fn has_frequent_stops(&self) -> bool {
        self.holds > 0
            && self.growth.timeslices.saturating_sub(self.own_stops) >= self.length.0 / TIME_BETWEEN_FREQUENT_STOPS.0
    }

    /// Whether most of the thread's waits for a CPU came after a stop, and not after a sleep or a preemption.
    pub fn waits_follow_stops(&self) -> bool {
        let turns = self.growth.timeslices.saturating_sub(self.own_stops) as f64;
        let preemptions = self.growth.ran.seconds() / TIME_SLICE.seconds();
        let after_stops = (turns - preemptions) * self.holds as f64 / self.halts.max(1) as f64;
        (self.holds >= FEWEST_STOPS_IN_A_WINDOW && after_stops > MAJORITY * turns)
            || (self.has_frequent_stops() && !self.is_contended())
    }

    /// The kernel does not count the time that an idle CPU takes to wake up for a thread. With frequent stops that is
    /// most of the time for which the thread is runnable.
    fn queued(&self) -> Micros {
        let off_cpu =
            if self.has_frequent_stops() { self.runnable - self.growth.ran - self.observed } else { Micros(0) };
        self.growth.queued.max(off_cpu)
    }

    /// The share of the thread's runnable time that dbgprof's stops took.
    pub fn observer_share(&self) -> f64 {
        self.share(self.observed)
    }

    pub fn queued_share(&self) -> f64 {
        self.share(self.queued())
    }

    pub fn is_contended(&self) -> bool {
        self.growth.queued.0 >= LONGEST_WAKE_UP.0.saturating_mul(self.growth.timeslices)
    }

    /// How many real stops or sleeps each sampled one stands for.
    pub fn switches_per_halt(&self) -> f64 {
        (self.growth.timeslices.saturating_sub(self.own_stops) as f64 / self.halts.max(1) as f64).max(1.0)
    }
}

impl ThreadStackHistory {
    /// One history for each of the run's threads.
    pub fn of(run: &Run) -> Vec<Self> {
        let mut all: Vec<Self> = run.threads.iter().map(|_| Self::default()).collect();
        for (at, sample) in run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample))) {
            let thread = &mut all[sample.thread.index()];
            thread.growth += sample.growth;
            let window = thread.window_mut(run, at);
            window.growth += sample.growth;
            window.halts += u64::from(matches!(sample.state, ThreadState::Held(_) | ThreadState::Asleep(_)));
            window.holds += u64::from(matches!(sample.state, ThreadState::Held(_)));
            window.runnable +=
                if sample.state == ThreadState::Running { run.interval_at(at).interval } else { Micros(0) };
            let stacks = match sample.state {
                ThreadState::Asleep(_) => &mut thread.asleep,
                ThreadState::Held(_) => &mut thread.held,
                _ => continue,
            };
            stacks.extend(sample.stack.map(|stack| (at, (stack, None))));
        }
        for capture in &run.stack_captures {
            let thread = &mut all[capture.thread.index()];
            let window = thread.window_mut(run, capture.at);
            window.observed += capture.held;
            window.own_stops += u64::from(capture.held > Micros(0));
            thread.has_faults |= capture.fault.is_some();
            if capture.stack.is_none() && capture.held == Micros(0) {
                thread.too_late.push((capture.at, ()));
            }
            let stacks = if capture.was_queued { &mut thread.queued } else { &mut thread.running };
            stacks.extend(capture.stack.map(|stack| (capture.at, (stack, capture.fault))));
        }
        all.iter_mut()
            .flat_map(|thread| [&mut thread.running, &mut thread.queued])
            .for_each(|stacks| stacks.sort_unstable());
        all.iter_mut().for_each(|thread| thread.too_late.sort_unstable());
        all
    }

    /// Whether a thread with frequent stops ran at this tick, and was held again before dbgprof could take its stack.
    pub fn is_on_its_way_to_a_stop(&self, run: &Run, at: Micros) -> bool {
        let next = self.too_late.get(self.too_late.partition_point(|&(attempt, _)| attempt < at));
        next.is_some_and(|&(attempt, _)| attempt - at < TIME_BETWEEN_FREQUENT_STOPS)
            && self.window(run, at).has_frequent_stops()
    }

    /// The stack in this state that is nearest in time to `at`.
    pub fn nearest(&self, run: &Run, state: ThreadState, at: Micros) -> Option<StackWithPageFault> {
        let stacks = match state {
            ThreadState::Running | ThreadState::Observed => {
                // A thread that is stopped all the time may give no stack in between. One from before those stops is of other work.
                let is_of_other_work =
                    |seen| self.window(run, at).has_frequent_stops() && !self.window(run, seen).has_frequent_stops();
                let of_list =
                    |list, reach| nearest_with_time(list, at, reach).filter(|&(seen, _)| !is_of_other_work(seen));
                let within = |reach| Some(of_list(&self.running, reach).or_else(|| of_list(&self.queued, reach))?.1);
                return RUNNING_STACK_REACHES.into_iter().map(|reach| reach_at(run, at, reach)).find_map(within);
            }
            ThreadState::Asleep(_) => &self.asleep,
            ThreadState::Held(_) => &self.held,
            ThreadState::Suspended | ThreadState::Gone => return None,
        };
        nearest(stacks, at, reach_at(run, at, STACK_REACH))
    }

    /// The page fault that the nearest stack of the running thread was in.
    pub fn fault_near(&self, run: &Run, at: Micros) -> Option<PageFaultKind> {
        self.has_faults.then(|| self.nearest(run, ThreadState::Running, at)?.1).flatten()
    }

    pub fn some_stack(&self) -> Option<StackId> {
        [&self.running, &self.asleep, &self.held].into_iter().find_map(|stacks| Some(stacks.last()?.1.0))
    }

    pub fn window(&self, run: &Run, at: Micros) -> ThreadSchedulingWindow {
        self.windows.get(&window_around(run, at).0).copied().unwrap_or_default()
    }

    fn window_mut(&mut self, run: &Run, at: Micros) -> &mut ThreadSchedulingWindow {
        let (start, length) = window_around(run, at);
        self.windows.entry(start).or_insert(ThreadSchedulingWindow { length, ..Default::default() })
    }
}

/// The start and the length of the window that holds this moment. A change of the interval begins a new one.
fn window_around(run: &Run, at: Micros) -> (Micros, Micros) {
    let IntervalChange { after, interval } = run.interval_at(at);
    let length = SCHEDULING_WINDOW.max(Micros(interval.0.saturating_mul(FEWEST_TICKS_IN_A_WINDOW)));
    (at - Micros((at - after).0 % length.0), length)
}
