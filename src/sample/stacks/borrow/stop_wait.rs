//! Waits for a thread to stop. Only the debugger can call `waitpid` for the thread, so dbgprof polls /proc.

use crate::linux::procfs::{ProcStateLetter, ProcStatus};
use crate::sample::stacks::sampling_signal::{SAMPLING_SIGNAL, blocks_sampling_signal};
use crate::sample::stacks::thread::SampledThread;
use std::time::{Duration, Instant};

/// How long a signal that is pending and not blocked may take. The thread can be in a slow ioctl, or waiting for a CPU.
/// A signal that comes after dbgprof has given up can interrupt a call for good, so the limit is only for a stuck thread.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long dbgprof waits for a signal that is blocked, or that something else has taken.
const UNDELIVERABLE_TIMEOUT: Duration = Duration::from_millis(3);

#[derive(PartialEq, Eq)]
pub enum StopWaitOutcome {
    Stopped,
    Died,
    GaveUp,
}

pub fn await_stop(
    thread: &SampledThread,
    requested_at: Instant,
    mut keep_waiting: impl FnMut(&ProcStatus) -> bool,
) -> StopWaitOutcome {
    loop {
        match thread.files.status() {
            Some(ProcStatus { state: ProcStateLetter::Traced, .. }) => return StopWaitOutcome::Stopped,
            // A thread that has lost its tracer does not stop for a signal.
            Some(ProcStatus { state: ProcStateLetter::Dead, .. } | ProcStatus { tracer: None, .. }) | None => {
                return StopWaitOutcome::Died;
            }
            Some(status) if !keep_waiting(&status) => return StopWaitOutcome::GaveUp,
            // dbgprof sleeps instead of spinning, since the thread may need this CPU.
            Some(_) => std::thread::sleep((requested_at.elapsed() / 8).max(Duration::from_micros(10))),
        }
    }
}

/// Waits for the stop that the sampling signal causes. The thread may have blocked the signal since dbgprof decided to
/// send it (rule 5).
pub fn await_signal(thread: &SampledThread, requested_at: Instant) -> StopWaitOutcome {
    let mut timeout = SignalDeliveryTimeout::new(requested_at);
    await_stop(thread, requested_at, |status| !timeout.has_expired(status, Instant::now()))
}

pub struct SignalDeliveryTimeout {
    requested_at: Instant,
    undeliverable_since: Option<Instant>,
}

impl SignalDeliveryTimeout {
    pub fn new(requested_at: Instant) -> Self {
        Self { requested_at, undeliverable_since: None }
    }

    pub fn has_expired(&mut self, status: &ProcStatus, now: Instant) -> bool {
        let is_deliverable = status.pending_for_thread.contains(SAMPLING_SIGNAL) && !blocks_sampling_signal(status);
        self.undeliverable_since = self.undeliverable_since.or(Some(now)).filter(|_| !is_deliverable);
        let is_lost = self.undeliverable_since.is_some_and(|since| now - since > UNDELIVERABLE_TIMEOUT)
            && !may_be_about_to_stop(status);
        is_lost || now - self.requested_at > DELIVERY_TIMEOUT
    }
}

/// A thread can be preempted between taking the signal and stopping for it.
fn may_be_about_to_stop(status: &ProcStatus) -> bool {
    status.state == ProcStateLetter::Running
        && !status.pending_for_thread.contains(SAMPLING_SIGNAL)
        && !status.blocked.contains(SAMPLING_SIGNAL)
}
