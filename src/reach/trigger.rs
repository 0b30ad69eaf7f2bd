//! The events at which a program is handed to the debugger.

use crate::arch::signal_frame::SignalFrame;
use crate::debugger::gdb_hand_over::{Arrival, StreamToDrain};
use crate::linux::signals::SignalNumber;
use crate::linux::{Pid, Tid};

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
    },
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

    /// `debugs_gpu` says that the program uses a GPU, and that the debugger can stop on it.
    pub fn arrival(&self, debugs_gpu: bool) -> Arrival {
        match self.clone() {
            Self::Launch { kernel, earlier_work, .. } if debugs_gpu => Arrival::Kernel { symbol: kernel, earlier_work },
            Self::Call { symbol } | Self::Launch { host_symbol: symbol, .. } => Arrival::Function(symbol),
            Self::Stall | Self::Request if debugs_gpu => Arrival::ByAttach,
            Self::Output | Self::Failure | Self::Stall | Self::Request => Arrival::InPlace(None),
            Self::Crash { repeats: true, .. } => Arrival::Fault,
            Self::Crash { .. } => Arrival::InPlace(self.withheld_signal()),
            Self::DeviceException => Arrival::ByAttach,
        }
    }

    pub fn is_of_whole_job(&self) -> bool {
        matches!(self, Self::Stall | Self::Request)
    }

    /// The signal that the thread must still get.
    pub fn withheld_signal(&self) -> Option<SignalNumber> {
        match *self {
            Self::Crash { signal, repeats: false } => Some(signal),
            _ => None,
        }
    }
}
