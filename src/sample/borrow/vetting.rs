//! Whether a thread may be signalled now. The debugger is held meanwhile, so it cannot change the answer.

use super::SIGNAL;
use crate::sample::procfs::{Halt, Letter, Schedule, Stat, Status};
use crate::sample::subject::Subject;
use crate::sys::operands::{LONGEST_INSTRUCTION, repeats};
use crate::sys::ptrace::TraceeError;
use crate::sys::registers::UserRegisters;
use crate::sys::signals::{SignalMask, SignalNumber};
use crate::sys::syscalls::Syscall;
use crate::sys::{Address, Tid, memory};
use std::time::{Duration, Instant};

/// A single step is over long before a thread has run for this long.
const FREE_RUN: Duration = Duration::from_micros(120);
/// How long the debugger is held for the sake of a thread that may not get a CPU, or may not wake.
const PATIENCE: Duration = Duration::from_micros(1000);

pub enum Verdict {
    Go(Proof),
    NotNow,
    SignalInUse,
}

/// Rule 1: why the thread cannot be in a single step, which our resume would cancel.
pub struct Proof {
    /// It has not stopped since dbgprof itself resumed it. Otherwise it has run or slept, without trapping.
    has_never_stopped: bool,
    /// The run time that it must show once it has stopped, unless it was seen to sleep. A virtual CPU can stand still
    /// with a thread on it, and the kernel takes that time out only then.
    least_run: Option<Duration>,
    /// Its count when the vetting began.
    pub page_faults: u64,
}

impl Proof {
    /// One stepped instruction can spend long in a page fault or three, and still be unfinished. The last of them may
    /// have been counted before the vetting began. A long `rep` instruction is unfinished at any interrupt.
    pub fn holds_at(&self, subject: &Subject, registers: &UserRegisters) -> bool {
        let has_moved_on = |stat: Stat| match stat.page_faults.saturating_sub(self.page_faults) {
            0 => memory::read_array::<LONGEST_INSTRUCTION>(subject.tid, registers.for_unwinding().pc())
                .is_ok_and(|code| repeats(&code)),
            faults => faults > 3,
        };
        let has_run = |least| subject.files.schedule().is_some_and(|schedule| schedule.ran >= least);
        self.has_never_stopped
            || self.least_run.is_none_or(has_run)
                && (!registers.instruction_is_unfinished() || subject.files.stat().is_some_and(has_moved_on))
    }
}

/// libc blocks every signal for a moment around `clone`, its own included. A program cannot do that.
pub fn blocks_signal(status: &Status) -> bool {
    status.blocked.contains(SIGNAL) && !status.blocked.contains(SignalNumber::LIBC_INTERNAL)
}

/// Whether the thread sleeps in `sigwait` for the signal, among others.
pub fn awaits_signal(tid: Tid, halt: &Halt) -> bool {
    let awaited = || memory::read_array(tid, Address(halt.arguments[0])).map(u64::from_ne_bytes).map(SignalMask);
    halt.syscall.is_some_and(Syscall::awaits_signals) && awaited().is_ok_and(|set| set.contains(SIGNAL))
}

struct Look {
    at: Instant,
    status: Status,
    schedule: Schedule,
}

impl Look {
    fn at(subject: &Subject) -> Option<Self> {
        // In this order a thread that is preempted in between is not taken to be on a CPU.
        let schedule = subject.files.schedule()?;
        Some(Self { status: subject.files.status()?, schedule, at: Instant::now() })
    }

    /// Each turn but the current one ended in a yield or a preemption.
    fn is_on_cpu(&self) -> bool {
        self.schedule.turns == self.status.yields + self.status.preemptions + 1
    }

    fn has_slept_since(&self, first: &Self) -> bool {
        self.status.yields >= first.status.yields + 2
    }

    fn has_kept_cpu_since(&self, since: &Self) -> bool {
        self.is_in_turn_of(since) && self.at >= since.at + FREE_RUN
    }

    fn is_in_turn_of(&self, other: &Self) -> bool {
        self.is_on_cpu() && other.is_on_cpu() && self.schedule.turns == other.schedule.turns
    }
}

/// `get_ready` is called before any `Go`, and ahead of the last look at a thread that runs only in short spells.
pub fn vet(
    subject: &Subject,
    tracer: Tid,
    mut get_ready: impl FnMut() -> Result<(), TraceeError>,
) -> Result<Verdict, TraceeError> {
    let Some(first) = Look::at(subject) else { return Ok(Verdict::NotNow) };
    if let Some(verdict) = objection(subject, &first.status, tracer) {
        return Ok(verdict);
    }
    let Some(Stat { letter, page_faults, .. }) = subject.files.stat() else { return Ok(Verdict::NotNow) };
    if letter == Letter::Running && is_clear(&first.status) && subject.borrows.lock().is_free_at(&first.status) {
        get_ready()?;
        return Ok(Verdict::Go(Proof { has_never_stopped: true, least_run: None, page_faults }));
    }
    let (mut turn, mut is_free, mut spells, mut ran) = (None, false, 0, first.schedule.ran);
    while first.at.elapsed() < PATIENCE * (1 + spells.min(1)) {
        std::thread::sleep(FREE_RUN / if is_free { 8 } else { 2 });
        let Some(look) = Look::at(subject) else { break };
        if let Some(verdict) = objection(subject, &look.status, tracer) {
            return Ok(verdict);
        }
        // An interrupt is charged to the thread that it delays, and one in 100,000 steps takes over 120 µs so. Hence the
        // thread must have run twice.
        if look.schedule.ran >= ran + FREE_RUN / 2 {
            (spells, ran) = (spells + 1, look.schedule.ran);
        }
        let has_slept = look.has_slept_since(&first);
        is_free |= spells >= 2 || has_slept || look.has_kept_cpu_since(turn.as_ref().unwrap_or(&first));
        if is_free && is_clear(&look.status) {
            get_ready()?;
            // A thread may run for only microseconds at a time, and `stat` is the quickest look.
            if subject.files.stat().is_some_and(|stat| stat.letter == Letter::Running) {
                let least_run = (!has_slept).then_some(first.schedule.ran + FREE_RUN);
                return Ok(Verdict::Go(Proof { has_never_stopped: false, least_run, page_faults }));
            }
        }
        if !look.is_in_turn_of(turn.as_ref().unwrap_or(&first)) {
            turn = Some(look);
        }
    }
    Ok(Verdict::NotNow)
}

/// No other signal is about to stop the thread, and ours would not have to wait.
fn is_clear(status: &Status) -> bool {
    let pending = SignalMask(status.pending_for_thread.0 | status.pending_for_process.0);
    pending.is_within(status.blocked) && !status.blocked.contains(SIGNAL)
}

fn objection(subject: &Subject, status: &Status, tracer: Tid) -> Option<Verdict> {
    if status.letter == Letter::Sleeping {
        // Shuns a thread that waits for the signal.
        let _ = subject.halt();
    }
    let mut history = subject.borrows.lock();
    if blocks_signal(status) {
        history.shun();
    }
    // Rule 5: a signal that got past the debugger would run the program's handler, or end its wait.
    if history.is_shunned() || status.caught.contains(SIGNAL) {
        return Some(Verdict::SignalInUse);
    }
    let is_going = matches!(status.letter, Letter::Running | Letter::Sleeping) && status.tracer == Some(tracer);
    (!is_going).then_some(Verdict::NotNow)
}
