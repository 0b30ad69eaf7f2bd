//! Which of the program's threads a moment belongs to.

use super::Path;
use super::reading::Reading;
use crate::recording::{Micros, Sample, StackId, State, ThreadId, Wait};
use std::cmp::Reverse;

/// One of the program's threads at a tick.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    /// Its latest sample, and when that was taken.
    pub sample: Sample,
    pub since: Micros,
    pub stack: Option<(StackId, &'a Reading<'a>)>,
    /// The driver started it.
    pub is_drivers: bool,
    /// A main thread, or one that does a fair part of the program's work.
    pub is_leading: bool,
    /// Its CPU time in the whole run.
    pub ran: Micros,
}

/// Larger for a wait that is more likely to be what holds the program up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    is_stopped: bool,
    is_in_cuda: bool,
    is_not_joining: bool,
    is_leading: bool,
    is_not_locked_out: bool,
    ran: Micros,
    age: Reverse<ThreadId>,
}

impl Actor<'_> {
    pub fn path(&self) -> Path {
        self.stack.map_or(Path::None, |(_, reading)| reading.path)
    }

    /// A thread that waits for the debugger, or is held by it in the middle of work, would be running without it.
    pub fn is_working(&self) -> bool {
        match self.sample.state {
            State::Running | State::Observed | State::Held(None) => true,
            State::Asleep(_) => self.stack.is_some_and(|(_, reading)| reading.in_backend),
            State::Held(Some(_)) | State::Suspended | State::Gone => false,
        }
    }

    pub fn rank(&self) -> Rank {
        let wait = match self.sample.state {
            State::Asleep(wait) | State::Held(Some(wait)) => Some(wait),
            _ => None,
        };
        Rank {
            is_stopped: matches!(self.sample.state, State::Held(_) | State::Suspended),
            is_in_cuda: self.path() != Path::None,
            is_not_joining: wait != Some(Wait::Join),
            is_leading: self.is_leading,
            is_not_locked_out: wait != Some(Wait::Lock),
            ran: self.ran,
            age: Reverse(self.sample.thread),
        }
    }
}

/// Keeps those that share the moment: the working ones, or else the one whose wait holds the program up.
pub fn keep_owners(actors: &mut Vec<Actor>) {
    if actors.iter().any(Actor::is_working) {
        actors.retain(Actor::is_working);
    } else {
        *actors = actors.iter().copied().max_by_key(Actor::rank).into_iter().collect();
    }
}
