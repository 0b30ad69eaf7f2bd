//! Decides which of the program's threads a tick's time is booked to.

use crate::analysis::stacks::StackClassification;
use crate::cuda::CudaPath;
use crate::recording::{Micros, Sample, StackId, ThreadId, ThreadState, WaitKind};
use std::cmp::Reverse;

/// One of the program's threads at a tick.
#[derive(Clone, Copy)]
pub struct ThreadAtTick<'a> {
    /// Its latest sample, and when that was taken.
    pub sample: Sample,
    pub since: Micros,
    pub stack: Option<(StackId, &'a StackClassification<'a>)>,
    /// Whether the CUDA driver started the thread.
    pub is_drivers: bool,
    /// Whether it is a main thread, or does a fair part of the program's work.
    pub is_leading: bool,
    /// Its CPU time in the whole run.
    pub ran: Micros,
}

/// Orders the waiting threads. The greatest is the one whose wait most likely delays the program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitingThreadBookingOrder {
    is_stopped: bool,
    is_in_cuda: bool,
    is_not_joining: bool,
    is_leading: bool,
    is_not_locked_out: bool,
    ran: Micros,
    age: Reverse<ThreadId>,
}

impl ThreadAtTick<'_> {
    pub fn path(&self) -> CudaPath {
        self.stack.map_or(CudaPath::None, |(_, class)| class.path)
    }

    /// A thread that waits for the debugger, or is held by it in the middle of work, would be running without it.
    pub fn is_working(&self) -> bool {
        match self.sample.state {
            ThreadState::Running | ThreadState::Observed | ThreadState::Held(None) => true,
            ThreadState::Asleep(_) => self.stack.is_some_and(|(_, class)| class.in_backend),
            ThreadState::Held(Some(_)) | ThreadState::Suspended | ThreadState::Gone => false,
        }
    }

    pub fn wait_priority(&self) -> WaitingThreadBookingOrder {
        let wait = match self.sample.state {
            ThreadState::Asleep(wait) | ThreadState::Held(Some(wait)) => Some(wait),
            _ => None,
        };
        WaitingThreadBookingOrder {
            is_stopped: matches!(self.sample.state, ThreadState::Held(_) | ThreadState::Suspended),
            is_in_cuda: self.path() != CudaPath::None,
            is_not_joining: wait != Some(WaitKind::Join),
            is_leading: self.is_leading,
            is_not_locked_out: wait != Some(WaitKind::Lock),
            ran: self.ran,
            age: Reverse(self.sample.thread),
        }
    }
}

/// The working threads share a tick's time. If none works, the one with the greatest [`WaitingThreadBookingOrder`] gets all of it.
pub fn keep_those_that_share_the_tick(candidates: &mut Vec<ThreadAtTick>) {
    if candidates.iter().any(ThreadAtTick::is_working) {
        candidates.retain(ThreadAtTick::is_working);
    } else {
        *candidates = candidates.iter().copied().max_by_key(ThreadAtTick::wait_priority).into_iter().collect();
    }
}
