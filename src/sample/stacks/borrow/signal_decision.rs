//! Decides whether the sampling signal may be sent to a thread. The debugger is held meanwhile, so it cannot change the
//! answer.

use super::single_step::{NotSingleSteppingCheck, NotSingleSteppingEvidence, ThreadSchedulingSnapshot};
use crate::linux::Tid;
use crate::linux::procfs::{ProcStat, ProcStateLetter, ProcStatus};
use crate::linux::ptrace::SeizeError;
use crate::linux::signals::SignalMask;
use crate::sample::stacks::sampling_signal::{SAMPLING_SIGNAL, blocks_sampling_signal};
use crate::sample::stacks::thread::{SampledThread, ThreadBorrowHistory};
use std::time::Instant;

pub enum SendSignalDecision {
    Send(NotSingleSteppingEvidence),
    NotNow,
    SignalInUse,
}

/// `arm_recovery` is called before the answer is `Send`, and before the last check that the thread is still running.
pub fn decide_on_signal(
    thread: &SampledThread,
    tracer: Tid,
    mut arm_recovery: impl FnMut() -> Result<(), SeizeError>,
) -> Result<SendSignalDecision, SeizeError> {
    let refusal = |status: &ProcStatus| {
        if status.state == ProcStateLetter::Sleeping {
            // Reading the system call marks the signal as in use if the thread waits for it.
            let _ = thread.proc_syscall();
        }
        reason_not_to_signal(status, &mut thread.borrow_history.lock(), tracer)
    };
    let Some(first) = ThreadSchedulingSnapshot::read(thread) else { return Ok(SendSignalDecision::NotNow) };
    if let Some(decision) = refusal(&first.status) {
        return Ok(decision);
    }
    let Some(ProcStat { state, page_faults, .. }) = thread.files.stat() else { return Ok(SendSignalDecision::NotNow) };
    if state == ProcStateLetter::Running
        && can_take_signal_at_once(&first.status)
        && thread.borrow_history.lock().has_not_stopped_since_resume(&first.status)
    {
        arm_recovery()?;
        return Ok(SendSignalDecision::Send(NotSingleSteppingEvidence::not_stopped_since_resume(page_faults)));
    }
    let mut check = NotSingleSteppingCheck::new(first, page_faults);
    while let Some(pause) = check.next_pause(Instant::now()) {
        std::thread::sleep(pause);
        let Some(current) = ThreadSchedulingSnapshot::read(thread) else { break };
        if let Some(decision) = refusal(&current.status) {
            return Ok(decision);
        }
        if let Some(evidence) = check.observe(current)
            && can_take_signal_at_once(&current.status)
        {
            arm_recovery()?;
            // A thread may run for only microseconds at a time, and `stat` is the quickest file to read.
            if thread.files.stat().is_some_and(|stat| stat.state == ProcStateLetter::Running) {
                return Ok(SendSignalDecision::Send(evidence));
            }
        }
    }
    Ok(SendSignalDecision::NotNow)
}

/// Whether no other signal is about to stop the thread, and the sampling signal is not blocked.
pub(super) fn can_take_signal_at_once(status: &ProcStatus) -> bool {
    let pending = SignalMask(status.pending_for_thread.0 | status.pending_for_process.0);
    pending.is_within(status.blocked) && !status.blocked.contains(SAMPLING_SIGNAL)
}

pub(super) fn reason_not_to_signal(
    status: &ProcStatus,
    history: &mut ThreadBorrowHistory,
    tracer: Tid,
) -> Option<SendSignalDecision> {
    if blocks_sampling_signal(status) {
        history.mark_signal_in_use();
    }
    // A signal that got past the debugger would run the program's handler, or end its `sigwait` (rule 5).
    if history.is_signal_in_use() || status.caught.contains(SAMPLING_SIGNAL) {
        return Some(SendSignalDecision::SignalInUse);
    }
    let is_running_under_tracer =
        matches!(status.state, ProcStateLetter::Running | ProcStateLetter::Sleeping) && status.tracer == Some(tracer);
    (!is_running_under_tracer).then_some(SendSignalDecision::NotNow)
}
