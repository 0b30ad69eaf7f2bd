//! Tells the signals that ask dbgprof to end from those that the program sends to its own process group.

use super::progress::tell;
use crate::linux::Pid;
use crate::linux::front::exit_at_once;
use crate::linux::signals::{EndOrSuspendSignal, SignalNumber, SignalReceiver};
use crate::linux::wait::ChildTermination;
use crate::sample::{ProcessOrigin, origin_of, pause_thread_stops};
use std::cell::Cell;
use std::time::Duration;

/// A script's `kill 0` reaches dbgprof only because dbgprof is in the same group. Its SIGTSTP must still suspend the whole job.
pub fn wait_for_outside_signal(signals: &SignalReceiver, timeout: Duration) -> Option<EndOrSuspendSignal> {
    received_within(signals, timeout).find(|received| {
        received.signal == SignalNumber::SUSPEND || origin_of(received.sender) != ProcessOrigin::StartedByDbgprof
    })
}

/// Ends the worker after the front has been killed, once no thread is in a stop.
pub fn end_as_killed() -> ! {
    let _no_stops = pause_thread_stops();
    exit_at_once(ChildTermination::Killed(SignalNumber::KILL).exit_code().into())
}

fn received_within(signals: &SignalReceiver, timeout: Duration) -> impl Iterator<Item = EndOrSuspendSignal> {
    signals.wait(timeout).into_iter().chain(std::iter::from_fn(|| signals.wait(Duration::ZERO)))
}

/// Also judges the signals whose sender is gone before dbgprof can ask who it was, as `/bin/kill` often is.
///
/// Such a signal is an outsider's if only dbgprof got it. If the whole group got it, it may be the program's own, so it is left
/// to the program, which has it already. It may also be an outsider's, so no further run is started.
pub struct OutsideSignals<'a> {
    receiver: &'a SignalReceiver,
    left_to_program: Cell<Option<SignalNumber>>,
}

impl<'a> OutsideSignals<'a> {
    pub fn new(receiver: &'a SignalReceiver) -> Self {
        Self { receiver, left_to_program: Cell::new(None) }
    }

    /// `program_gets` says whether a signal to the group takes effect in the program.
    pub fn wait(&self, timeout: Duration, program_gets: impl Fn(SignalNumber) -> bool) -> Option<EndOrSuspendSignal> {
        received_within(self.receiver, timeout).find(|received| self.is_meant_for_dbgprof(received, &program_gets))
    }

    fn is_meant_for_dbgprof(&self, received: &EndOrSuspendSignal, program_gets: impl Fn(SignalNumber) -> bool) -> bool {
        match received.signal {
            SignalNumber::SUSPEND => return true,
            SignalNumber::KILL => end_as_killed(),
            _ => {}
        }
        // The terminal and the processes of an outer pid namespace have no id here.
        let origin = if received.sender == Pid(0) { ProcessOrigin::Outside } else { origin_of(received.sender) };
        match origin {
            ProcessOrigin::StartedByDbgprof => false,
            ProcessOrigin::Unknown if received.went_to_group && program_gets(received.signal) => {
                self.left_to_program.set(Some(received.signal));
                false
            }
            ProcessOrigin::Unknown | ProcessOrigin::Outside => true,
        }
    }

    /// Returns the signal that forbids another run, if one has come.
    pub fn reason_to_start_no_run(&self) -> Option<SignalNumber> {
        while let Some(received) = self.wait(Duration::ZERO, |_| false) {
            if received.signal != SignalNumber::SUSPEND {
                return Some(received.signal);
            }
            self.suspend();
        }
        let signal = self.left_to_program.get()?;
        tell(&format!("no more runs are made, since an unknown process sent {signal} to the whole job"));
        Some(signal)
    }

    pub fn suspend(&self) {
        self.receiver.suspend();
    }
}
