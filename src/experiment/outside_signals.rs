//! Tells the signals that ask dbgprof to end from those that the program sends to its own process group.

use crate::linux::signals::{EndOrSuspendSignal, SignalNumber, SignalReceiver};
use crate::sample::was_started_by_dbgprof;
use std::time::Duration;

/// A script's `kill 0` reaches dbgprof only because dbgprof is in the same group. Its SIGTSTP must still suspend the whole job.
pub fn wait_for_outside_signal(signals: &SignalReceiver, timeout: Duration) -> Option<EndOrSuspendSignal> {
    let is_meant = |received: &EndOrSuspendSignal| {
        received.signal == SignalNumber::SUSPEND || !was_started_by_dbgprof(received.sender)
    };
    signals.wait(timeout).into_iter().chain(std::iter::from_fn(|| signals.wait(Duration::ZERO))).find(is_meant)
}
