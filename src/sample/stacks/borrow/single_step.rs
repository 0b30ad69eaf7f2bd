//! Rules out that a thread is in a single step, which dbgprof's resume would cancel (rule 1).

use super::inspector::ThreadInspectorForBorrow;
use crate::arch::operands::{LONGEST_INSTRUCTION, has_rep_prefix};
use crate::arch::registers::UserRegisters;
use crate::linux::procfs::{ProcStatus, SchedStat};
use std::time::{Duration, Instant};

/// A single step is over long before a thread has run for this long.
const LONGEST_SINGLE_STEP: Duration = Duration::from_micros(120);
/// How long the debugger is held for a thread that may not get a CPU, or may not wake.
const LONGEST_DEBUGGER_HOLD: Duration = Duration::from_micros(1000);
/// One stepped instruction can cause this many page faults and still be unfinished.
const MOST_FAULTS_IN_ONE_STEP: u64 = 3;

/// Why a thread is taken not to be in a single step. Part of it can be checked only once the thread has stopped.
pub struct NotSingleSteppingEvidence {
    /// The thread has not stopped since dbgprof itself resumed it. Otherwise it has run or slept without trapping.
    has_not_stopped_since_resume: bool,
    /// The CPU time that the thread must show once it has stopped, unless it was seen to sleep. A virtual CPU can stand
    /// still with a thread on it, and the kernel subtracts that time only when the thread stops.
    required_cpu_time: Option<Duration>,
    /// The thread's count of page faults when dbgprof began to watch it.
    pub page_faults: u64,
}

impl NotSingleSteppingEvidence {
    pub fn not_stopped_since_resume(page_faults: u64) -> Self {
        Self { has_not_stopped_since_resume: true, required_cpu_time: None, page_faults }
    }

    /// A stepped instruction can spend a long time in page faults, the last of which may have been counted before
    /// dbgprof began to watch. So an unfinished instruction counts as a step, unless there were too many faults for one
    /// instruction, or there was none and it is a `rep` instruction, which is unfinished at any interrupt.
    pub fn holds_at(&self, thread: &impl ThreadInspectorForBorrow, registers: &UserRegisters) -> bool {
        let has_moved_on = |page_faults: u64| match page_faults.saturating_sub(self.page_faults) {
            0 => thread
                .read_code::<LONGEST_INSTRUCTION>(registers.for_unwinding().pc())
                .is_some_and(|code| has_rep_prefix(&code)),
            faults => faults > MOST_FAULTS_IN_ONE_STEP,
        };
        let has_run = |required| thread.schedstat().is_some_and(|schedstat| schedstat.ran >= required);
        self.has_not_stopped_since_resume
            || self.required_cpu_time.is_none_or(has_run)
                && (!registers.instruction_is_unfinished() || thread.page_faults().is_some_and(has_moved_on))
    }
}

#[derive(Clone, Copy)]
pub struct ThreadSchedulingSnapshot {
    pub at: Instant,
    pub status: ProcStatus,
    pub schedstat: SchedStat,
}

impl ThreadSchedulingSnapshot {
    pub fn read(thread: &impl ThreadInspectorForBorrow) -> Option<Self> {
        // `schedstat` is read first, so that a thread which is preempted in between is not taken to be on a CPU.
        let schedstat = thread.schedstat()?;
        Some(Self { status: thread.status()?, schedstat, at: Instant::now() })
    }

    /// Each timeslice but the current one has ended in a context switch.
    fn is_on_cpu(&self) -> bool {
        self.schedstat.timeslices == self.status.voluntary_switches + self.status.involuntary_switches + 1
    }

    fn has_slept_since(&self, earlier: &Self) -> bool {
        self.status.voluntary_switches >= earlier.status.voluntary_switches + 2
    }

    fn is_in_same_timeslice(&self, other: &Self) -> bool {
        self.is_on_cpu() && other.is_on_cpu() && self.schedstat.timeslices == other.schedstat.timeslices
    }
}

/// Watches a thread while its debugger is held, until the thread has done more than a single step can.
pub struct NotSingleSteppingCheck {
    first: ThreadSchedulingSnapshot,
    page_faults: u64,
    /// The first snapshot of the thread's current timeslice.
    timeslice_start: ThreadSchedulingSnapshot,
    /// How often the thread's CPU time was seen to have grown, and what it was the last time.
    bursts: u32,
    cpu_time_at_last_burst: Duration,
    runs_freely: bool,
}

impl NotSingleSteppingCheck {
    pub fn new(first: ThreadSchedulingSnapshot, page_faults: u64) -> Self {
        let cpu_time_at_last_burst = first.schedstat.ran;
        Self { first, page_faults, timeslice_start: first, bursts: 0, cpu_time_at_last_burst, runs_freely: false }
    }

    /// Returns how long to sleep before the next snapshot, or `None` if the debugger has been held for long enough.
    pub fn next_pause(&self, now: Instant) -> Option<Duration> {
        let has_time = now - self.first.at < LONGEST_DEBUGGER_HOLD * (1 + self.bursts.min(1));
        has_time.then(|| LONGEST_SINGLE_STEP / if self.runs_freely { 8 } else { 2 })
    }

    /// Returns the evidence once the thread has been seen to run freely.
    pub fn observe(&mut self, current: ThreadSchedulingSnapshot) -> Option<NotSingleSteppingEvidence> {
        // An interrupt is charged to the thread that it delays, so one step in 100,000 takes over 120 µs of CPU time.
        // The thread must therefore be seen to run twice.
        if current.schedstat.ran >= self.cpu_time_at_last_burst + LONGEST_SINGLE_STEP / 2 {
            (self.bursts, self.cpu_time_at_last_burst) = (self.bursts + 1, current.schedstat.ran);
        }
        if !current.is_in_same_timeslice(&self.timeslice_start) {
            self.timeslice_start = current;
        }
        let has_kept_cpu = current.at >= self.timeslice_start.at + LONGEST_SINGLE_STEP;
        let has_slept = current.has_slept_since(&self.first);
        self.runs_freely |= self.bursts >= 2 || has_slept || has_kept_cpu;
        self.runs_freely.then(|| NotSingleSteppingEvidence {
            has_not_stopped_since_resume: false,
            required_cpu_time: (!has_slept).then_some(self.first.schedstat.ran + LONGEST_SINGLE_STEP),
            page_faults: self.page_faults,
        })
    }
}
