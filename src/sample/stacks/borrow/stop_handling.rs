//! Decides what to do with a thread that has stopped after the sampling signal was sent to it.

use super::drain::{drain, keep_call_whole};
use super::injector::{ScratchStackSlot, SyscallInjector};
use super::inspector::ThreadInspectorForBorrow;
use super::single_step::NotSingleSteppingEvidence;
use crate::arch::injection::InjectedSyscall;
use crate::arch::registers::UserRegisters;
use crate::linux::ptrace::SeizeError;
use crate::sample::stacks::sampling_signal::is_sampling_signal;

/// Why a borrow's stop gives no stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BorrowNoStackReason {
    /// Another stop came first, and the sampling signal has been removed from behind it.
    Drained,
    /// Another stop came first, and the debugger will see the sampling signal after it.
    DrainFailed,
    /// The thread was in a displaced step, which has been continued.
    DisplacedStep,
    /// The stop cannot be read, or resuming the thread might cancel a single step. The debugger will see the signal.
    LeftToDebugger,
    ThreadKilled,
}

/// Returns the thread's registers if the stop is dbgprof's own. The caller must then resume the thread.
pub fn handle_stop(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
    evidence: &NotSingleSteppingEvidence,
) -> Result<Result<UserRegisters, BorrowNoStackReason>, SeizeError> {
    let tid = thread.tid();
    let Some(info) = tracer.signal_info(tid)? else { return Ok(Err(BorrowNoStackReason::LeftToDebugger)) };
    if !is_sampling_signal(info) {
        let is_drained = drain(tracer, thread, info)?;
        return Ok(Err(if is_drained { BorrowNoStackReason::Drained } else { BorrowNoStackReason::DrainFailed }));
    }
    tracer.set_recovery_frame(ScratchStackSlot::ReturnToPollFrame);
    let Some(registers) = tracer.registers(tid)? else { return Ok(Err(BorrowNoStackReason::ThreadKilled)) };
    // A thread that was kept from its CPU on its way into a step can look like one that runs freely (rule 1).
    if thread.is_in_displaced_step(registers.for_unwinding().pc()) {
        tracer.call(InjectedSyscall::Step(tid))?;
        return Ok(Err(BorrowNoStackReason::DisplacedStep));
    }
    keep_call_whole(tracer, thread, &registers)?;
    if !evidence.holds_at(thread, &registers) {
        return Ok(Err(BorrowNoStackReason::LeftToDebugger));
    }
    Ok(Ok(registers))
}
