//! The threads that are there at one moment of a replay. Sleepers cost nothing until they change.

use super::observations::RunObservations;
use super::run_ledger::StackCounts;
use super::thread_at_tick::{ThreadAtTick, WaitPriority};
use crate::analysis::roles::RoleInRun;
use crate::recording::{Micros, Sample, ThreadId, ThreadState};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub struct ThreadsAtTick<'e, 'a, 'r> {
    evidence: &'e RunObservations<'a, 'r>,
    /// By thread: those that stand in for the program.
    chosen: Option<&'e [bool]>,
    /// The driver's threads inherit the program's name, so they count only if nothing else was chosen.
    admits_drivers: bool,
    /// The program's threads that need a new look at each moment, each with its latest sample and that sample's time.
    lively: BTreeMap<ThreadId, (Micros, Sample)>,
    /// Its other threads. Only the last can get a moment.
    parked: BTreeMap<WaitPriority, ThreadAtTick<'a>>,
    ranks: FxHashMap<ThreadId, WaitPriority>,
    /// The threads of the debugger and its helper.
    machinery: BTreeMap<ThreadId, Sample>,
    /// By thread, and summed up: the stacks of the program's threads that are not running.
    peeks: Vec<StackCounts>,
    pub peeked: StackCounts,
}

impl<'e, 'a, 'r> ThreadsAtTick<'e, 'a, 'r> {
    pub fn new(evidence: &'e RunObservations<'a, 'r>, chosen: Option<&'e [bool]>) -> Self {
        let (lively, parked, ranks, machinery, peeked) = Default::default();
        let peeks = vec![StackCounts::default(); evidence.run.threads.len()];
        let is_own =
            |(index, &is_chosen): (usize, &bool)| is_chosen && evidence.is_programs_own(ThreadId::from_index(index));
        let admits_drivers = chosen.is_some_and(|chosen| !chosen.iter().enumerate().any(is_own));
        Self { evidence, chosen, admits_drivers, lively, parked, ranks, machinery, peeks, peeked }
    }

    pub fn is_cast(&self, thread: ThreadId) -> bool {
        self.chosen.map_or_else(|| self.evidence.is_programs(thread), |chosen| chosen[thread.index()])
    }

    pub fn update(&mut self, at: Micros, sample: Sample) {
        let (thread, state, part) = (sample.thread, sample.state, self.evidence.part(sample.thread));
        if matches!(part, RoleInRun::Debugger | RoleInRun::Helper) {
            match state {
                ThreadState::Gone => self.machinery.remove(&thread),
                _ => self.machinery.insert(thread, sample),
            };
        }
        let is_wrapper = part == RoleInRun::Wrapper && self.chosen.is_none();
        if !self.is_cast(thread) && !is_wrapper {
            return;
        }
        let mut peek = StackCounts::default();
        if !is_wrapper && matches!(state, ThreadState::Asleep(_) | ThreadState::Held(_) | ThreadState::Suspended) {
            peek.count(sample.stack.map(|stack| self.evidence.stacks.get(stack)));
        }
        self.peeked += peek;
        self.peeked -= std::mem::replace(&mut self.peeks[thread.index()], peek);

        self.ranks.remove(&thread).and_then(|rank| self.parked.remove(&rank));
        let sleeper =
            sample.stack.is_some().then(|| self.evidence.actor(at, sample, at)).filter(|actor| !actor.is_working());
        if state == ThreadState::Gone || (is_wrapper && state != ThreadState::Running) {
            self.lively.remove(&thread);
        } else if let Some(actor) = sleeper {
            self.lively.remove(&thread);
            if self.counts(&actor) {
                self.ranks.insert(thread, actor.rank());
                self.parked.insert(actor.rank(), actor);
            }
        } else {
            self.lively.insert(thread, (at, sample));
        }
    }

    /// The driver's own threads take none of the program's time.
    fn counts(&self, actor: &ThreadAtTick) -> bool {
        self.admits_drivers || !actor.is_drivers
    }

    /// All that could get this moment.
    pub fn actors(&self, at: Micros) -> impl Iterator<Item = ThreadAtTick<'a>> {
        let lively = self.lively.values().map(move |&(since, sample)| self.evidence.actor(since, sample, at));
        // The first is held only if all of them are.
        let mut parked = self.parked.values().copied();
        lively.filter(|actor| self.counts(actor)).chain(parked.next()).chain(parked.next_back())
    }

    pub fn machinery(&self) -> impl Iterator<Item = &Sample> {
        self.machinery.values()
    }

    pub fn debuggers_threads(&self) -> impl Iterator<Item = &Sample> {
        self.machinery().filter(|sample| self.evidence.part(sample.thread) == RoleInRun::Debugger)
    }
}
