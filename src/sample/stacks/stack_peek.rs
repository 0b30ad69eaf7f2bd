//! Reads the stack of a thread that is not running, but may wake at any moment.
//!
//! A stack that was read while the thread moved on counts only if the same stack has been verified before. If all such
//! stacks were dropped, the stacks of long waits would get the time of all the short waits.

use super::displaced_step::is_displaced_stack;
use super::snapshot::ThreadUnwindInput;
use super::thread::SampledThread;
use crate::arch::Address;
use crate::arch::registers::UnwindRegisters;
use crate::linux::procfs::{ProcSyscall, SchedStat};
use crate::recording::StackEndReason;
use crate::unwind::UnwoundStack;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

const VERIFIED_STACK_LIMIT: usize = 4096;
/// How many of the following waits are read after Python frames came too late, and how often the thread is polled for
/// them.
const EXTRA_READS: usize = 2;
const EXTRA_POLLS: usize = 8;

/// Where a thread was found, and its scheduler counts from just before.
#[derive(Clone, Copy)]
pub struct SyscallAndSchedStatReading {
    pub proc_syscall: ProcSyscall,
    pub schedstat: Option<SchedStat>,
}

pub enum StackPeekOutcome {
    Valid(UnwoundStack),
    /// The thread moved on before its stack was read.
    Missed,
    Displaced,
}

#[derive(Default)]
pub struct StackPeeker {
    /// Hashes of the stacks that were read while the thread stood still, each with its stack pointer.
    verified: FxHashSet<u64>,
}

impl SyscallAndSchedStatReading {
    fn in_system_call(thread: &SampledThread) -> Option<Self> {
        let schedstat = thread.files.schedstat();
        Some(Self { schedstat, proc_syscall: thread.proc_syscall().ok().filter(|it| it.syscall.is_some())? })
    }

    fn still_holds(&self, thread: &SampledThread) -> bool {
        match self.schedstat {
            Some(before) => thread.files.schedstat().is_some_and(|after| after.timeslices == before.timeslices),
            None => thread.proc_syscall() == Ok(self.proc_syscall),
        }
    }
}

impl StackPeeker {
    /// `pc` is the halt's own, unless a breakpoint has moved that.
    pub fn peek(&mut self, thread: &SampledThread, halt: SyscallAndSchedStatReading, pc: Address) -> StackPeekOutcome {
        let (stack, unverified) = self.read(thread, halt, pc);
        let Some(with_python) = unverified.filter(|_| halt.proc_syscall.syscall.is_some()) else { return stack };
        // A tick's first read is slow, because the CPU's caches are cold, and seldom fits into the wait of one kernel
        // launch. Reads that follow at once do, and so verify the stacks of a loop much sooner.
        for next in
            (0..EXTRA_POLLS).filter_map(|_| SyscallAndSchedStatReading::in_system_call(thread)).take(EXTRA_READS)
        {
            self.read(thread, next, next.proc_syscall.pc);
        }
        if self.is_valid(&with_python, halt, false) { StackPeekOutcome::Valid(with_python) } else { stack }
    }

    /// If the stack lacks its Python frames only because they came too late, the stack with them is returned too.
    fn read(
        &mut self,
        thread: &SampledThread,
        halt: SyscallAndSchedStatReading,
        pc: Address,
    ) -> (StackPeekOutcome, Option<UnwoundStack>) {
        let snapshot = ThreadUnwindInput::take(thread, UnwindRegisters::at(pc, halt.proc_syscall.sp));
        let (had_entered_python, stands_still) = (thread.python.has_entered_python(), || halt.still_holds(thread));
        let (native, (is_in_time, python)) = snapshot.with_stillness_check(&stands_still).walk(|| {
            let is_in_time = stands_still();
            // The Python frames get a check of their own, so that they cost no native stack of a short wait.
            (is_in_time, thread.python.read_frames().map(|frames| (frames, is_in_time && stands_still())))
        });
        if is_displaced_stack(&native) {
            return (StackPeekOutcome::Displaced, None);
        }
        // This stack is the first to show Python, and a thread that sleeps on is not read again.
        if python.is_none() && !had_entered_python && thread.python.has_entered_python() {
            return self.read(thread, halt, pc);
        }
        if !self.is_valid(&native, halt, is_in_time) {
            return (StackPeekOutcome::Missed, None);
        }
        let merged = python.and_then(|(frames, is_in_time)| {
            let python = frames.read_code(is_in_time, stands_still)?;
            Some((python.merged_with(&native, &thread.address_space.interner)?, is_in_time))
        });
        match merged {
            Some((merged, is_in_time)) if self.is_valid(&merged, halt, is_in_time) => {
                (StackPeekOutcome::Valid(merged), None)
            }
            late => (StackPeekOutcome::Valid(native), late.map(|(merged, _)| merged)),
        }
    }

    /// Also remembers a complete stack that was read in time.
    fn is_valid(&mut self, stack: &UnwoundStack, halt: SyscallAndSchedStatReading, is_in_time: bool) -> bool {
        let hash = FxBuildHasher.hash_one((halt.proc_syscall.sp, &stack.frames));
        if is_in_time && stack.end == StackEndReason::Complete {
            if self.verified.len() == VERIFIED_STACK_LIMIT {
                self.verified.clear();
            }
            self.verified.insert(hash);
        }
        is_in_time || self.verified.contains(&hash)
    }
}
