//! The events at which a program is handed to the debugger.

use super::agent::Decision;
use crate::arch::signal_frame::SignalFrame;
use crate::debugger::gdb_hand_over::StreamToDrain;
use crate::linux::signals::SignalNumber;
use crate::linux::{Address, Pid, Tid};

/// The signals that end a program with a core dump because of something that it did.
pub const CRASH_SIGNALS: [SignalNumber; 7] = {
    use SignalNumber as S;
    [S::SEGV, S::BUS, S::FPE, S::ILL, S::ABORT, S::TRAP, S::BAD_SYSTEM_CALL]
};

#[derive(Clone, Debug)]
pub enum Trigger {
    Call {
        symbol: String,
    },
    /// The thread is about to enter `host_symbol`, which launches the kernel.
    Launch {
        kernel: String,
        host_symbol: String,
        earlier_work: Option<StreamToDrain>,
        /// A graph that launches the kernel several times can be stopped only in the first of them.
        launches_early: u64,
        decision: Decision,
    },
    /// The thread stands at a place that has a test.
    Breakpoint {
        place: Address,
        decision: Decision,
        /// The debugger would not find the place by its line.
        is_unmarked: bool,
    },
    /// `fast-continue` cannot go on, so the program continues under the debugger.
    Resumption,
    Output,
    /// A signal that `repeats` comes again when the thread runs its instruction again.
    Crash {
        signal: SignalNumber,
        repeats: bool,
    },
    /// The thread is about to end the process from the handler of a crash, or in a panic of Go's.
    Failure,
    DeviceException,
    Stall,
    Request,
}

#[derive(Clone)]
pub struct MetTrigger {
    pub trigger: Trigger,
    pub process: Pid,
    pub thread: Tid,
    /// The crash whose handler the thread is in.
    pub handled: Option<Box<SignalFrame>>,
}

impl MetTrigger {
    pub fn new(trigger: Trigger, process: Pid, thread: Tid) -> Self {
        Self { trigger, process, thread, handled: None }
    }

    /// For a trigger that no single thread has met.
    pub fn of_job(trigger: Trigger, process: Pid) -> Self {
        Self::new(trigger, process, process.main_thread())
    }
}

impl Trigger {
    /// A trap and a refused system call are reported after their instruction, so they do not come again.
    pub fn crash(signal: SignalNumber, is_from_cpu: bool) -> Self {
        Self::Crash {
            signal,
            repeats: is_from_cpu && ![SignalNumber::TRAP, SignalNumber::BAD_SYSTEM_CALL].contains(&signal),
        }
    }

    /// The place on the host at which the debugger tests the rest of a condition.
    pub fn undecided_place(&self) -> Option<Address> {
        if let Self::Breakpoint { place, decision: Decision::ByDebugger, .. } = *self { Some(place) } else { None }
    }

    /// Whether the program stays where it is, whatever the debugger finds.
    pub fn is_certain(&self) -> bool {
        match *self {
            Self::Breakpoint { decision, .. } | Self::Launch { decision, .. } => decision == Decision::Certain,
            Self::Resumption => false,
            _ => true,
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Crash { .. } | Self::Failure | Self::DeviceException)
    }

    pub fn is_of_whole_job(&self) -> bool {
        matches!(self, Self::Stall | Self::Request | Self::Resumption)
    }

    /// The signal that the thread must still get.
    pub fn withheld_signal(&self) -> Option<SignalNumber> {
        match *self {
            Self::Crash { signal, repeats: false } => Some(signal),
            _ => None,
        }
    }
}
