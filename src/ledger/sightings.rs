//! All that was seen of one thread, for filling in the moments at which it gave no stack.
//!
//! States carry the time, and stacks only divide it: a thread that changes state every few microseconds gives a state
//! at each tick, but a stack only now and then.

use crate::recording::{Micros, Run, StackId, State};

/// A stack says nothing about moments further from it than this.
const REACH: Micros = Micros::SECOND;
/// Waits for a CPU and dbgprof's own stops are spread over the running time of windows this long.
pub const WINDOW: Micros = Micros(200_000);

#[derive(Default)]
pub struct Sightings {
    running: Vec<(Micros, StackId)>,
    asleep: Vec<(Micros, StackId)>,
    held: Vec<(Micros, StackId)>,
    /// In order of time.
    windows: Vec<(u64, Window)>,
    pub ran: Micros,
}

#[derive(Clone, Copy, Default)]
struct Window {
    ran: Micros,
    queued: Micros,
    observed: Micros,
}

/// How the time for which a thread was runnable divides. The rest of it, the thread ran.
#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub observer: f64,
    pub queued: f64,
}

impl Sightings {
    /// By thread.
    pub fn of(run: &Run) -> Vec<Self> {
        let mut all: Vec<Self> = run.threads.iter().map(|_| Self::default()).collect();
        for (at, sample) in run.ticks.iter().flat_map(|tick| tick.samples.iter().map(|sample| (tick.at, sample))) {
            let thread = &mut all[sample.thread.index()];
            thread.ran += sample.ran;
            let window = thread.window(at);
            window.ran += sample.ran;
            window.queued += sample.queued;
            match (sample.state, sample.stack) {
                (State::Asleep(_), Some(stack)) => thread.asleep.push((at, stack)),
                (State::Held(_), Some(stack)) => thread.held.push((at, stack)),
                _ => {}
            }
        }
        for catch in &run.catches {
            let thread = &mut all[catch.thread.index()];
            thread.window(catch.at).observed += catch.held;
            thread.running.extend(catch.stack.map(|stack| (catch.at, stack)));
        }
        all.iter_mut().for_each(|thread| thread.running.sort_unstable());
        all
    }

    fn window(&mut self, at: Micros) -> &mut Window {
        let number = at.0 / WINDOW.0;
        let index = self.windows.partition_point(|&(known, _)| known < number);
        if self.windows.get(index).is_none_or(|&(known, _)| known != number) {
            self.windows.insert(index, (number, Window::default()));
        }
        &mut self.windows[index].1
    }

    /// The stack that was taken in this state nearest to `at`.
    pub fn nearest(&self, state: State, at: Micros) -> Option<StackId> {
        let stacks = match state {
            State::Running | State::Observed => &self.running,
            State::Asleep(_) => &self.asleep,
            State::Held(_) => &self.held,
            State::Suspended | State::Gone => return None,
        };
        let after = stacks.partition_point(|&(taken, _)| taken < at);
        let neighbours = &stacks[after.saturating_sub(1)..(after + 1).min(stacks.len())];
        let &(taken, stack) = neighbours.iter().min_by_key(|(taken, _)| taken.distance(at))?;
        (taken.distance(at) <= REACH).then_some(stack)
    }

    pub fn shares(&self, at: Micros) -> Shares {
        let Ok(index) = self.windows.binary_search_by_key(&(at.0 / WINDOW.0), |&(number, _)| number) else {
            return Shares::default();
        };
        let Window { ran, queued, observed } = self.windows[index].1;
        let whole = (ran + queued + observed).seconds();
        if whole == 0.0 {
            return Shares::default();
        }
        Shares { observer: observed.seconds() / whole, queued: queued.seconds() / whole }
    }
}
