//! Which of the program's threads a moment belongs to.

use super::Path;
use super::reading::Reading;
use crate::recording::{Micros, StackId, State, ThreadId, Wait};

/// One of the program's threads at a tick.
#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub thread: ThreadId,
    pub state: State,
    pub stack: Option<(StackId, &'a Reading<'a>)>,
    /// A main thread, or one that does a fair part of the program's work.
    pub is_leading: bool,
    /// Its CPU time in the whole run.
    pub ran: Micros,
}

impl Actor<'_> {
    pub fn path(&self) -> Path {
        self.stack.map_or(Path::None, |(_, reading)| reading.path)
    }

    /// A thread that waits for the debugger, or is held by it in the middle of work, would be running without it.
    fn is_working(&self) -> bool {
        match self.state {
            State::Running | State::Observed | State::Held(None) => true,
            State::Asleep(_) => self.stack.is_some_and(|(_, reading)| reading.in_backend),
            State::Held(Some(_)) | State::Suspended | State::Gone => false,
        }
    }

    /// Larger for a wait that is more likely to be what holds the program up.
    fn rank(&self) -> impl Ord + use<> {
        let wait = match self.state {
            State::Asleep(wait) | State::Held(Some(wait)) => Some(wait),
            _ => None,
        };
        let is_stopped = matches!(self.state, State::Held(_) | State::Suspended);
        let in_cuda = self.path() != Path::None;
        (
            is_stopped,
            in_cuda,
            wait != Some(Wait::Join),
            self.is_leading,
            wait != Some(Wait::Lock),
            self.ran,
            std::cmp::Reverse(self.thread),
        )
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
