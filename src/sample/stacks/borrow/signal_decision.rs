//! Whether a thread may be signalled now. The debugger is held meanwhile, so it cannot change the answer.

use crate::sample::process::procfs::{ProcStat, ProcState, ProcStatus, SchedStat};
use crate::sample::stacks::sampling_signal::{SAMPLING_SIGNAL, blocks_sampling_signal};
use crate::sample::stacks::thread::SampledThread;
use crate::sys::operands::{LONGEST_INSTRUCTION, repeats};
use crate::sys::ptrace::TraceeError;
use crate::sys::registers::UserRegisters;
use crate::sys::signals::SignalMask;
use crate::sys::{Tid, memory};
use std::time::{Duration, Instant};

/// A single step is over long before a thread has run for this long.
const LONGEST_SINGLE_STEP: Duration = Duration::from_micros(120);
/// How long the debugger is held for the sake of a thread that may not get a CPU, or may not wake.
const LONGEST_DEBUGGER_HOLD: Duration = Duration::from_micros(1000);

pub enum SendSignalDecision {
    Send(NoSingleStepEvidence),
    NotNow,
    SignalInUse,
}

/// Rule 1: why the thread cannot be in a single step, which our resume would cancel.
pub struct NoSingleStepEvidence {
    /// It has not stopped since dbgprof itself resumed it. Otherwise it has run or slept, without trapping.
    has_never_stopped: bool,
    /// The run time that it must show once it has stopped, unless it was seen to sleep. A virtual CPU can stand still
    /// with a thread on it, and the kernel takes that time out only then.
    required_cpu_time: Option<Duration>,
    /// Its count when the vetting began.
    pub page_faults: u64,
}

impl NoSingleStepEvidence {
    /// One stepped instruction can spend long in a page fault or three, and still be unfinished. The last of them may
    /// have been counted before the vetting began. A long `rep` instruction is unfinished at any interrupt.
    pub fn holds_at(&self, thread: &SampledThread, registers: &UserRegisters) -> bool {
        let has_moved_on = |stat: ProcStat| match stat.page_faults.saturating_sub(self.page_faults) {
            0 => memory::read_array::<LONGEST_INSTRUCTION>(thread.tid, registers.for_unwinding().pc())
                .is_ok_and(|code| repeats(&code)),
            faults => faults > 3,
        };
        let has_run = |required| thread.files.schedstat().is_some_and(|schedstat| schedstat.ran >= required);
        self.has_never_stopped
            || self.required_cpu_time.is_none_or(has_run)
                && (!registers.instruction_is_unfinished() || thread.files.stat().is_some_and(has_moved_on))
    }
}

struct SchedulingSnapshot {
    at: Instant,
    status: ProcStatus,
    schedstat: SchedStat,
}

impl SchedulingSnapshot {
    fn at(thread: &SampledThread) -> Option<Self> {
        // In this order a thread that is preempted in between is not taken to be on a CPU.
        let schedstat = thread.files.schedstat()?;
        Some(Self { status: thread.files.status()?, schedstat, at: Instant::now() })
    }

    /// Each turn but the current one ended in a yield or a preemption.
    fn is_on_cpu(&self) -> bool {
        self.schedstat.timeslices == self.status.voluntary_switches + self.status.involuntary_switches + 1
    }

    fn has_slept_since(&self, first: &Self) -> bool {
        self.status.voluntary_switches >= first.status.voluntary_switches + 2
    }

    fn has_kept_cpu_since(&self, since: &Self) -> bool {
        self.is_in_same_timeslice(since) && self.at >= since.at + LONGEST_SINGLE_STEP
    }

    fn is_in_same_timeslice(&self, other: &Self) -> bool {
        self.is_on_cpu() && other.is_on_cpu() && self.schedstat.timeslices == other.schedstat.timeslices
    }
}

/// `get_ready` is called before any `Go`, and ahead of the last look at a thread that runs only in short spells.
pub fn decide_on_signal(
    thread: &SampledThread,
    tracer: Tid,
    mut arm_recovery: impl FnMut() -> Result<(), TraceeError>,
) -> Result<SendSignalDecision, TraceeError> {
    let Some(first) = SchedulingSnapshot::at(thread) else { return Ok(SendSignalDecision::NotNow) };
    if let Some(decision) = reason_not_to_signal(thread, &first.status, tracer) {
        return Ok(decision);
    }
    let Some(ProcStat { state, page_faults, .. }) = thread.files.stat() else { return Ok(SendSignalDecision::NotNow) };
    if state == ProcState::Running
        && can_take_signal_at_once(&first.status)
        && thread.borrow_history.lock().has_not_stopped_since_resume(&first.status)
    {
        arm_recovery()?;
        return Ok(SendSignalDecision::Send(NoSingleStepEvidence {
            has_never_stopped: true,
            required_cpu_time: None,
            page_faults,
        }));
    }
    let (mut timeslice_start, mut runs_freely, mut bursts, mut ran) = (None, false, 0, first.schedstat.ran);
    while first.at.elapsed() < LONGEST_DEBUGGER_HOLD * (1 + bursts.min(1)) {
        std::thread::sleep(LONGEST_SINGLE_STEP / if runs_freely { 8 } else { 2 });
        let Some(current) = SchedulingSnapshot::at(thread) else { break };
        if let Some(decision) = reason_not_to_signal(thread, &current.status, tracer) {
            return Ok(decision);
        }
        // An interrupt is charged to the thread that it delays, and one in 100,000 steps takes over 120 µs so. Hence the
        // thread must have run twice.
        if current.schedstat.ran >= ran + LONGEST_SINGLE_STEP / 2 {
            (bursts, ran) = (bursts + 1, current.schedstat.ran);
        }
        let has_slept = current.has_slept_since(&first);
        runs_freely |=
            bursts >= 2 || has_slept || current.has_kept_cpu_since(timeslice_start.as_ref().unwrap_or(&first));
        if runs_freely && can_take_signal_at_once(&current.status) {
            arm_recovery()?;
            // A thread may run for only microseconds at a time, and `stat` is the quickest look.
            if thread.files.stat().is_some_and(|stat| stat.state == ProcState::Running) {
                let required_cpu_time = (!has_slept).then_some(first.schedstat.ran + LONGEST_SINGLE_STEP);
                return Ok(SendSignalDecision::Send(NoSingleStepEvidence {
                    has_never_stopped: false,
                    required_cpu_time,
                    page_faults,
                }));
            }
        }
        if !current.is_in_same_timeslice(timeslice_start.as_ref().unwrap_or(&first)) {
            timeslice_start = Some(current);
        }
    }
    Ok(SendSignalDecision::NotNow)
}

/// No other signal is about to stop the thread, and ours would not have to wait.
fn can_take_signal_at_once(status: &ProcStatus) -> bool {
    let pending = SignalMask(status.pending_for_thread.0 | status.pending_for_process.0);
    pending.is_within(status.blocked) && !status.blocked.contains(SAMPLING_SIGNAL)
}

fn reason_not_to_signal(thread: &SampledThread, status: &ProcStatus, tracer: Tid) -> Option<SendSignalDecision> {
    if status.state == ProcState::Sleeping {
        // Shuns a thread that waits for the signal.
        let _ = thread.proc_syscall();
    }
    let mut history = thread.borrow_history.lock();
    if blocks_sampling_signal(status) {
        history.mark_signal_in_use();
    }
    // Rule 5: a signal that got past the debugger would run the program's handler, or end its wait.
    if history.is_signal_in_use() || status.caught.contains(SAMPLING_SIGNAL) {
        return Some(SendSignalDecision::SignalInUse);
    }
    let is_running_under_tracer =
        matches!(status.state, ProcState::Running | ProcState::Sleeping) && status.tracer == Some(tracer);
    (!is_running_under_tracer).then_some(SendSignalDecision::NotNow)
}
