//! Reads a thread's state and, if the thread is not running, its stack. Nothing is stopped.

use super::stack_peek::{StackPeekOutcome, StackPeeker, SyscallAndSchedStatReading};
use super::thread::SampledThread;
use super::traps::{has_breakpoint, trap_kind_of};
use crate::arch::registers::PAST_BREAKPOINT;
use crate::linux::Tid;
use crate::linux::procfs::{ProcStat, ProcStateLetter, ProcSyscall, SchedStat};
use crate::linux::whole_calls::may_end_by_socket_timeout;
use crate::recording::{
    ObservedStopKind, Sample, SamplingObstacle, StackId, ThreadCounterDeltas, ThreadState, WaitKind,
};
use crate::sample::output::SamplerSharedState;
use crate::sample::process::{awaits_standard_input, wait_kind_of};
use nix::errno::Errno;
use std::sync::Arc;

/// A thread that is woken shows in `schedstat` only once it has had a CPU. A thread that ran within this many ticks is
/// likely to be woken again, so its `stat` is read too.
const TICKS_UNTIL_IDLE: u32 = 20;

/// What a peek needs to know of the thread's process.
pub struct ProcessInfoForPeek<'a> {
    pub is_debugger: bool,
    pub is_sibling: &'a dyn Fn(Tid) -> bool,
    pub output: &'a SamplerSharedState,
}

pub struct ThreadPeeker {
    pub thread: Arc<SampledThread>,
    pub state: Option<ThreadState>,
    stack: Option<StackId>,
    pub schedstat: Option<SchedStat>,
    page_faults: Option<u64>,
    ticks_without_running: u32,
    stack_peeker: StackPeeker,
    /// The thread has slept in a transfer that a socket's timeout can end, and may not have returned from it yet.
    is_in_timed_transfer: bool,
}

struct ThreadPeekResult {
    state: ThreadState,
    stack: Option<StackId>,
    trap: Option<ObservedStopKind>,
}

/// What a peek reads from /proc before it looks at the thread's stack.
pub struct ThreadProcReading {
    /// This is `None` if the thread has ended.
    pub stat: Option<ProcStat>,
    schedstat: Option<SchedStat>,
    is_own_stop: bool,
}

impl ThreadPeeker {
    pub fn new(thread: Arc<SampledThread>) -> Self {
        Self {
            thread,
            state: None,
            stack: None,
            schedstat: None,
            page_faults: None,
            ticks_without_running: 0,
            stack_peeker: StackPeeker::default(),
            is_in_timed_transfer: false,
        }
    }

    /// Whether the thread has not run for so long that it is unlikely to run before the next tick.
    pub fn is_idle(&self) -> bool {
        self.ticks_without_running > TICKS_UNTIL_IDLE
            && self.state.is_some_and(|state| state != ThreadState::Running)
            && self.schedstat.is_some()
    }

    /// Whether a thread that is running at this sample may be stopped. One that has only just woken from a transfer may
    /// not, until it has had a CPU.
    pub fn may_be_stopped(&mut self, sample: &Sample) -> bool {
        let is_in_timed_transfer = self.is_in_timed_transfer;
        self.is_in_timed_transfer &= sample.growth.timeslices == 0 && self.schedstat.is_some();
        !is_in_timed_transfer
    }

    /// Returns `None` if the thread has not run since its last sample, which is then still valid.
    pub fn read_proc(&mut self) -> Option<ThreadProcReading> {
        let files = &self.thread.files;
        let schedstat = files.schedstat();
        let has_final_sample = self.state.is_some_and(|state| state != ThreadState::Running)
            && (self.stack.is_some() || self.ticks_without_running > 0);
        let has_not_run = has_final_sample && schedstat.is_some() && schedstat == self.schedstat;
        self.ticks_without_running =
            if schedstat == self.schedstat { self.ticks_without_running.saturating_add(1) } else { 0 };
        if has_not_run && self.ticks_without_running > TICKS_UNTIL_IDLE {
            return None;
        }
        let (stat, is_own_stop) = self.thread.detect_own_stop_during(|| files.stat());
        let stat = stat.filter(|stat| stat.state != ProcStateLetter::Dead);
        let is_as_before = stat.as_ref().is_some_and(|stat| match stat.state {
            ProcStateLetter::Sleeping => matches!(self.state, Some(ThreadState::Asleep(_))),
            ProcStateLetter::Traced => matches!(self.state, Some(ThreadState::Held(_))),
            _ => false,
        });
        (!(has_not_run && is_as_before)).then_some(ThreadProcReading { stat, schedstat, is_own_stop })
    }

    /// Completes the peek. The sample has the state in `reading`, even if the thread has changed its state since.
    pub fn sample(&mut self, reading: &ThreadProcReading, context: &ProcessInfoForPeek) -> Sample {
        let state_only = |state| ThreadPeekResult { state, stack: None, trap: None };
        let ThreadPeekResult { state, stack, trap } = match &reading.stat {
            None => state_only(ThreadState::Gone),
            Some(stat) => match stat.state {
                // A borrowed debugger keeps its last sample, since it would be asleep without the borrow.
                ProcStateLetter::Traced if reading.is_own_stop && context.is_debugger => {
                    ThreadPeekResult { stack: self.stack, ..state_only(self.state.unwrap_or(ThreadState::Running)) }
                }
                ProcStateLetter::Traced if reading.is_own_stop => state_only(ThreadState::Running),
                ProcStateLetter::Running | ProcStateLetter::Dead => state_only(ThreadState::Running),
                ProcStateLetter::Sleeping | ProcStateLetter::Traced | ProcStateLetter::Stopped => {
                    self.observe_not_running(stat, reading.schedstat, context)
                }
            },
        };
        (self.state, self.stack) = (Some(state), stack);
        Sample { thread: self.thread.id, state, stack, growth: self.counter_deltas(reading), trap }
    }

    /// The deltas of a thread's first sample are zero, since the time before that sample was not profiled.
    fn counter_deltas(&mut self, reading: &ThreadProcReading) -> ThreadCounterDeltas {
        let page_faults = reading.stat.as_ref().map(|stat| stat.page_faults);
        let (before, now) = self.schedstat.zip(reading.schedstat).unwrap_or_default();
        let faults = self.page_faults.zip(page_faults).map_or(0, |(before, now)| now.saturating_sub(before));
        (self.schedstat, self.page_faults) = (reading.schedstat.or(self.schedstat), page_faults);
        ThreadCounterDeltas {
            ran: now.ran.saturating_sub(before.ran).into(),
            queued: now.queued.saturating_sub(before.queued).into(),
            timeslices: now.timeslices.saturating_sub(before.timeslices),
            page_faults: faults,
        }
    }

    fn observe_not_running(
        &mut self,
        stat: &ProcStat,
        schedstat: Option<SchedStat>,
        context: &ProcessInfoForPeek,
    ) -> ThreadPeekResult {
        let thread = self.thread.clone();
        let proc_syscall = thread.proc_syscall();
        if matches!(proc_syscall, Err(Errno::EPERM | Errno::EACCES)) {
            context.output.note_obstacle(SamplingObstacle::PtraceDenied);
        }
        let proc_syscall = proc_syscall.ok();
        self.is_in_timed_transfer = proc_syscall.is_some_and(|call| may_end_by_socket_timeout(thread.tid, &call));
        let is_held = stat.state == ProcStateLetter::Traced;
        let readable = proc_syscall.filter(|_| stat.exec_fingerprint.is_some());
        let (stack, is_at_breakpoint) =
            readable.map_or((None, false), |proc_syscall| self.stack_at(&proc_syscall, is_held, schedstat));
        let wait = proc_syscall.and_then(|proc_syscall| wait_kind_of(&proc_syscall, context.is_sibling));
        let is_leftover_syscall_stop = || {
            let at_syscall = proc_syscall.is_none_or(|proc_syscall| proc_syscall.syscall.is_some());
            let is_next = |now| thread.borrow_history.lock().is_leftover_syscall_stop(now, || thread.files.status());
            at_syscall && self.ticks_without_running == 0 && schedstat.is_some_and(is_next)
        };
        let state = match stat.state {
            ProcStateLetter::Stopped => ThreadState::Suspended,
            ProcStateLetter::Traced if is_leftover_syscall_stop() => ThreadState::Observed,
            ProcStateLetter::Traced => ThreadState::Held(wait),
            _ if context.is_debugger
                && proc_syscall.is_some_and(|proc_syscall| awaits_standard_input(thread.tid, &proc_syscall)) =>
            {
                ThreadState::Asleep(WaitKind::User)
            }
            _ if proc_syscall.is_some_and(|proc_syscall| proc_syscall.syscall.is_none()) => {
                ThreadState::Asleep(WaitKind::Fault)
            }
            _ => ThreadState::Asleep(wait.unwrap_or(WaitKind::Other)),
        };
        let trap = match state {
            ThreadState::Held(_) if is_at_breakpoint => Some(ObservedStopKind::Breakpoint),
            ThreadState::Held(_) => trap_kind_of(&thread, stat, proc_syscall.as_ref()),
            _ => None,
        };
        ThreadPeekResult { state, stack, trap }
    }

    /// Returns the stack, and whether the thread is held at a breakpoint or steps over one.
    fn stack_at(
        &mut self,
        proc_syscall: &ProcSyscall,
        is_held: bool,
        schedstat: Option<SchedStat>,
    ) -> (Option<StackId>, bool) {
        let thread = &*self.thread;
        let mut candidates = [proc_syscall.pc.offset(-PAST_BREAKPOINT), proc_syscall.pc]
            .into_iter()
            .filter(|_| is_held && proc_syscall.syscall.is_none());
        let breakpoint = candidates.find(|&address| has_breakpoint(thread, address));
        let halt = SyscallAndSchedStatReading { proc_syscall: *proc_syscall, schedstat };
        match self.stack_peeker.peek(thread, halt, breakpoint.unwrap_or(proc_syscall.pc)) {
            StackPeekOutcome::Valid(stack) => (thread.address_space.interner.stack(&stack), breakpoint.is_some()),
            StackPeekOutcome::Missed => (None, breakpoint.is_some()),
            StackPeekOutcome::Displaced => (None, is_held),
        }
    }
}
