//! The threads that exist at the current tick while a run is replayed. A sleeping thread is looked at again only when
//! its state changes, so thousands of them do not slow the replay.

use super::observations::LedgerInputs;
use super::run_ledger::StackCounts;
use super::thread_at_tick::{ThreadAtTick, WaitingThreadBookingOrder};
use crate::analysis::roles::RoleInRun;
use crate::recording::{Micros, Sample, StackId, ThreadId, ThreadState, WaitKind};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub struct ThreadsAtTick<'e, 'a, 'r> {
    observations: &'e LedgerInputs<'a, 'r>,
    /// With `--thread`, one flag for each thread. Those selected are booked in place of the program's.
    selected: Option<&'e [bool]>,
    /// The driver's threads inherit the program's name, so they count only if no other thread was selected.
    admits_drivers: bool,
    /// The program's threads that must be looked at again at each tick, each with its latest sample and that sample's time.
    changing: BTreeMap<ThreadId, (Micros, Sample)>,
    /// The program's other threads. They are in order of priority, and a tick's time can go only to the last one.
    sleeping: BTreeMap<WaitingThreadBookingOrder, ThreadAtTick<'a>>,
    priorities: FxHashMap<ThreadId, WaitingThreadBookingOrder>,
    /// The threads that were last seen asleep in a call that starts PyTorch's backward pass, with their stacks.
    backward_callers: BTreeMap<ThreadId, StackId>,
    /// The threads of the debugger and its helper.
    debugging_threads: BTreeMap<ThreadId, Sample>,
    /// The stacks of the program's threads that are not running, for each thread and in sum.
    stack_counts_by_thread: Vec<StackCounts>,
    pub stack_counts: StackCounts,
}

impl<'e, 'a, 'r> ThreadsAtTick<'e, 'a, 'r> {
    pub fn new(observations: &'e LedgerInputs<'a, 'r>, selected: Option<&'e [bool]>) -> Self {
        let (changing, sleeping, priorities, debugging_threads, backward_callers, stack_counts) = Default::default();
        let stack_counts_by_thread = vec![StackCounts::default(); observations.run.threads.len()];
        let is_own = |(index, &is_chosen): (usize, &bool)| {
            is_chosen && observations.is_programs_own(ThreadId::from_index(index))
        };
        let admits_drivers = selected.is_some_and(|selected| !selected.iter().enumerate().any(is_own));
        Self {
            observations,
            selected,
            admits_drivers,
            changing,
            sleeping,
            priorities,
            debugging_threads,
            backward_callers,
            stack_counts_by_thread,
            stack_counts,
        }
    }

    pub fn is_selected(&self, thread: ThreadId) -> bool {
        self.selected.map_or_else(|| self.observations.is_programs(thread), |selected| selected[thread.index()])
    }

    pub fn update(&mut self, at: Micros, mut sample: Sample) {
        // Without a debugger, the program holds the thread itself, as LeakSanitizer does. That is a wait like any other.
        if let ThreadState::Held(wait) = sample.state
            && !self.observations.roles.is_debugged
        {
            sample.state = ThreadState::Asleep(wait.unwrap_or(WaitKind::Other));
        }
        let (thread, state, role) = (sample.thread, sample.state, self.observations.role(sample.thread));
        if matches!(role, RoleInRun::Debugger | RoleInRun::Helper) {
            match state {
                ThreadState::Gone => self.debugging_threads.remove(&thread),
                _ => self.debugging_threads.insert(thread, sample),
            };
        }
        let class = sample.stack.map(|stack| (stack, self.observations.stacks.get(stack)));
        match class.filter(|(_, class)| class.in_backward_pass && class.has_own_site()) {
            Some((stack, _)) if state != ThreadState::Running => self.backward_callers.insert(thread, stack),
            _ => self.backward_callers.remove(&thread),
        };
        let is_wrapper = role == RoleInRun::Wrapper && self.selected.is_none();
        if !self.is_selected(thread) && !is_wrapper {
            return;
        }
        let mut peek = StackCounts::default();
        if !is_wrapper && matches!(state, ThreadState::Asleep(_) | ThreadState::Held(_) | ThreadState::Suspended) {
            peek.count(sample.stack.map(|stack| self.observations.stacks.get(stack)));
        }
        self.stack_counts += peek;
        self.stack_counts -= std::mem::replace(&mut self.stack_counts_by_thread[thread.index()], peek);

        self.priorities.remove(&thread).and_then(|wait_priority| self.sleeping.remove(&wait_priority));
        let sleeper = sample
            .stack
            .is_some()
            .then(|| self.observations.thread_at_tick(at, sample, at))
            .filter(|candidate| !candidate.is_working());
        if state == ThreadState::Gone || (is_wrapper && state != ThreadState::Running) {
            self.changing.remove(&thread);
        } else if let Some(candidate) = sleeper {
            self.changing.remove(&thread);
            if self.counts(&candidate) {
                self.priorities.insert(thread, candidate.wait_priority());
                self.sleeping.insert(candidate.wait_priority(), candidate);
            }
        } else {
            self.changing.insert(thread, (at, sample));
        }
    }

    /// PyTorch runs a backward pass on a thread of its own, which has none of the user's frames. For a stack of that
    /// thread, this returns the stack that called `backward()`, unless several threads wait in such a call.
    pub fn requester_of(&self, stack: StackId) -> Option<StackId> {
        let class = self.observations.stacks.get(stack);
        let has_one_caller = self.backward_callers.len() == 1 && class.in_backward_pass && !class.has_own_site();
        self.backward_callers.values().next().copied().filter(|_| has_one_caller)
    }

    /// The driver's own threads take none of the program's time.
    fn counts(&self, candidate: &ThreadAtTick) -> bool {
        self.admits_drivers || !candidate.is_drivers
    }

    /// The threads among which this tick's time may be shared.
    pub fn candidates(&self, at: Micros) -> impl Iterator<Item = ThreadAtTick<'a>> {
        let changing =
            self.changing.values().map(move |&(since, sample)| self.observations.thread_at_tick(since, sample, at));
        // The first sleeping thread is included because it tells whether all of them are held.
        let mut sleeping = self.sleeping.values().copied();
        changing.filter(|candidate| self.counts(candidate)).chain(sleeping.next()).chain(sleeping.next_back())
    }

    pub fn debugging_threads(&self) -> impl Iterator<Item = &Sample> {
        self.debugging_threads.values()
    }

    pub fn debuggers_threads(&self) -> impl Iterator<Item = &Sample> {
        self.debugging_threads().filter(|sample| self.observations.role(sample.thread) == RoleInRun::Debugger)
    }
}
