//! What earlier borrows have shown about a thread.

use crate::linux::procfs::{ProcStatus, SchedStat};
use std::time::Duration;

const PAUSE_PER_LEAK: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct ThreadBorrowHistory {
    /// The thread was seen to block the sampling signal, so it may be waiting for that signal.
    is_signal_in_use: bool,
    leaked_signals: u32,
    /// The thread's voluntary context switches when dbgprof last resumed it, and it was therefore not in a single step.
    /// Every ptrace stop adds to that count.
    voluntary_switches_at_resume: Option<u64>,
    /// How often the thread had been given a CPU when dbgprof last resumed it.
    timeslices_at_resume: Option<u64>,
}

impl ThreadBorrowHistory {
    pub fn mark_signal_in_use(&mut self) {
        self.is_signal_in_use = true;
    }

    pub fn is_signal_in_use(&self) -> bool {
        self.is_signal_in_use
    }

    /// Notes that the debugger will see a sampling signal, and returns how long to leave the thread alone.
    pub fn note_leak(&mut self) -> Duration {
        self.leaked_signals += 1;
        (PAUSE_PER_LEAK * self.leaked_signals).min(LONGEST_PAUSE)
    }

    /// `status` must be read after a ptrace call on the thread. Until then, the kernel may not have counted the context
    /// switch of the stop itself.
    pub fn note_own_stop(&mut self, status: Option<ProcStatus>) {
        self.voluntary_switches_at_resume = status.map(|status| status.voluntary_switches);
        self.timeslices_at_resume = status.map(|status| status.voluntary_switches + status.involuntary_switches);
    }

    pub fn has_not_stopped_since_resume(&self, status: &ProcStatus) -> bool {
        self.voluntary_switches_at_resume == Some(status.voluntary_switches)
    }

    /// Whether a system-call stop is the one that dbgprof's `PTRACE_SYSCALL` caused, which is the thread's first stop
    /// since that resume.
    pub fn is_leftover_syscall_stop(&self, schedstat: SchedStat, status: impl FnOnce() -> Option<ProcStatus>) -> bool {
        const LIKELY_PREEMPTIONS: u64 = 8;
        self.timeslices_at_resume.is_some_and(|at_resume| schedstat.timeslices <= at_resume + LIKELY_PREEMPTIONS)
            && status().is_some_and(|status| {
                self.voluntary_switches_at_resume.is_some_and(|at_resume| status.voluntary_switches <= at_resume + 1)
            })
    }
}
