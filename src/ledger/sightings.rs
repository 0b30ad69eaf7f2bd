//! All that was seen of one thread, for filling in the moments at which it gave no stack.
//!
//! States carry the time, and stacks only divide it: a thread that changes state every few microseconds gives a state
//! at each tick, but a stack only now and then.

use crate::recording::{Fault, Growth, Micros, Run, StackId, State};
use std::collections::BTreeMap;

/// A stack says nothing about moments further from it than this.
const REACH: Micros = Micros::SECOND;
/// Waits for a CPU and dbgprof's own stops are spread over the running time of windows this long.
const WINDOW: Micros = Micros(200_000);
/// A thread that is woken by another waits for less than this on a machine with a CPU to spare.
const WAKE_UP: Micros = Micros(250);

/// Turns on a CPU in one window.
const STORM: u64 = 200;

pub type Sighting = (StackId, Option<Fault>);

#[derive(Default)]
pub struct Sightings {
    running: Vec<(Micros, Sighting)>,
    /// The scheduler preempts at system calls far more often than elsewhere, so these are only second best.
    queued: Vec<(Micros, Sighting)>,
    asleep: Vec<(Micros, Sighting)>,
    held: Vec<(Micros, Sighting)>,
    windows: BTreeMap<u64, Window>,
    pub growth: Growth,
}

#[derive(Clone, Copy, Default)]
pub struct Window {
    growth: Growth,
    observed: Micros,
    /// dbgprof's own stops.
    catches: u64,
    /// Samples that found the thread newly held or asleep.
    halts: u64,
    was_held: bool,
    /// The time of the ticks that found it runnable.
    runnable: Micros,
}

impl Window {
    fn share(&self, part: Micros) -> f64 {
        if part == Micros(0) {
            0.0
        } else {
            part.seconds() / (self.growth.ran + self.queued() + self.observed).seconds()
        }
    }

    pub fn is_storm_of_stops(&self) -> bool {
        self.was_held && self.growth.turns.saturating_sub(self.catches) >= STORM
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
        self.growth.queued.0 >= WAKE_UP.0.saturating_mul(self.growth.turns)
    }

    /// How many of the thread's halts each one that was seen stands for.
    pub fn switches_per_halt(&self) -> f64 {
        (self.growth.turns.saturating_sub(self.catches) as f64 / self.halts.max(1) as f64).max(1.0)
    }
}

impl Sightings {
    /// By thread.
    pub fn of(run: &Run) -> Vec<Self> {
        let mut all: Vec<Self> = run.threads.iter().map(|_| Self::default()).collect();
        for (at, sample) in run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample))) {
            let thread = &mut all[sample.thread.index()];
            thread.growth += sample.growth;
            let window = thread.windows.entry(at.0 / WINDOW.0).or_default();
            window.growth += sample.growth;
            window.was_held |= matches!(sample.state, State::Held(_));
            window.runnable += if sample.state == State::Running { run.start.interval } else { Micros(0) };
            let stacks = match sample.state {
                State::Asleep(_) => &mut thread.asleep,
                State::Held(_) => &mut thread.held,
                _ => continue,
            };
            window.halts += 1;
            stacks.extend(sample.stack.map(|stack| (at, (stack, None))));
        }
        for catch in &run.catches {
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
    pub fn nearest(&self, state: State, at: Micros) -> Option<Sighting> {
        let stacks = match state {
            State::Running | State::Observed => {
                return nearest(&self.running, at, REACH).or_else(|| nearest(&self.queued, at, REACH));
            }
            State::Asleep(_) => &self.asleep,
            State::Held(_) => &self.held,
            State::Suspended | State::Gone => return None,
        };
        nearest(stacks, at, REACH)
    }

    pub fn some_stack(&self) -> Option<StackId> {
        [&self.running, &self.asleep, &self.held].into_iter().find_map(|stacks| Some(stacks.last()?.1.0))
    }

    pub fn window(&self, at: Micros) -> Window {
        self.windows.get(&(at.0 / WINDOW.0)).copied().unwrap_or_default()
    }
}

/// `list` is in order of time.
pub fn nearest<T: Copy>(list: &[(Micros, T)], at: Micros, reach: Micros) -> Option<T> {
    let after = list.partition_point(|&(seen, _)| seen < at);
    let neighbours = &list[after.saturating_sub(1)..(after + 1).min(list.len())];
    let &(seen, value) = neighbours.iter().min_by_key(|(seen, _)| seen.distance(at))?;
    (seen.distance(at) <= reach).then_some(value)
}
