//! Makes a system call whole after a stop has interrupted it. Everything that stops a thread resumes it through here.
//!
//! A stop acts on a call like a signal without a handler. The kernel restarts most calls, but some fail with EINTR, and a
//! transfer that has begun returns its count so far. docs/internals/sampling.md describes what is done about each.

mod finisher;
mod lost_privileges;
mod timed_wait;
mod transfer;
mod unfinished_call;

pub use finisher::{Finisher, FinisherError, has_own_filter};
pub use lost_privileges::{gains_privileges, regain_privileges};
pub use timed_wait::time_asleep;
pub use transfer::may_end_by_socket_timeout;
pub use unfinished_call::UnfinishedCall;

use crate::arch::registers::UserRegisters;
use crate::linux::Tid;
use crate::linux::memory::ProcessMemory;
use std::time::Duration;
use transfer::TransferState;
use unfinished_call::RestOfCall;

/// What has to be done about the system call of a stopped thread.
#[derive(Clone)]
pub enum InterruptedCall {
    /// The thread is in no call, or its call ends as it would have without the stop.
    Undisturbed,
    /// The call has done nothing, and can be made again.
    Repeatable,
    Unfinished(UnfinishedCall),
    /// The call returns less than it would have, and no second call can add the rest.
    CutForGood,
}

/// How a thread goes on after a short stop.
pub enum Resumption {
    Unchanged,
    Restarted(UserRegisters),
    /// The thread finishes its call in the finisher, and then returns to where it stands now.
    InFinisher(UserRegisters),
    CutForGood,
}

impl InterruptedCall {
    /// This is for a thread that was running, so that a wait can only just have begun.
    pub fn of(tid: Tid, registers: &UserRegisters) -> Self {
        if registers.needs_restart() {
            return Self::repeatable(registers);
        }
        match transfer::state_of(tid, registers) {
            TransferState::Complete => Self::Undisturbed,
            TransferState::Repeatable => Self::repeatable(registers),
            TransferState::Unfinished(call) => Self::Unfinished(call),
            TransferState::CutForGood => Self::CutForGood,
        }
    }

    fn repeatable(registers: &UserRegisters) -> Self {
        let whole = |next| UnfinishedCall { next, arguments: registers.syscall_arguments(), rest: RestOfCall::Whole };
        registers
            .syscall()
            .filter(|_| registers.may_follow_handler())
            .map_or(Self::Repeatable, |call| Self::Unfinished(whole(call)))
    }

    /// This is for a thread that had been asleep for this long, and may now stay stopped for long.
    pub fn after_sleep(tid: Tid, registers: &UserRegisters, asleep: Duration) -> Self {
        timed_wait::rest_of(tid, registers, asleep).map_or_else(|| Self::of(tid, registers), Self::Unfinished)
    }

    /// `finisher` is called only if the call needs it.
    pub fn resumption(
        self,
        tid: Tid,
        registers: &UserRegisters,
        finisher: impl FnOnce() -> Option<Finisher>,
    ) -> Resumption {
        match self {
            Self::Undisturbed => Resumption::Unchanged,
            Self::Repeatable => Resumption::Restarted(registers.restarted()),
            Self::CutForGood => Resumption::CutForGood,
            Self::Unfinished(call) => {
                let Some(finisher) = finisher() else { return Resumption::CutForGood };
                if let Some(going_on) = finisher.go_on_after_cut(registers) {
                    return Resumption::Restarted(going_on);
                }
                let entering = ProcessMemory::open(tid).and_then(|memory| finisher.enter(&call, registers, &memory));
                entering.map_or(Resumption::CutForGood, Resumption::InFinisher)
            }
        }
    }
}

impl Resumption {
    /// The registers to give the thread, if they differ from those it has.
    pub fn registers(&self) -> Option<UserRegisters> {
        match self {
            Self::Restarted(registers) | Self::InFinisher(registers) => Some(*registers),
            Self::Unchanged | Self::CutForGood => None,
        }
    }
}
