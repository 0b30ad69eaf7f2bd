//! Removes the sampling signal when another stop came first and the signal is still pending behind it (rule 2).

use super::injector::{ScratchStackSlot, SyscallInjector};
use super::inspector::ThreadInspectorForBorrow;
use crate::arch::injection::{InjectedSyscall, SYSCALL, SignalInfo, TIMESPEC_INVALIDATING_OFFSET, timespec};
use crate::arch::registers::UserRegisters;
use crate::linux::Tid;
use crate::linux::ptrace::SeizeError;
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::sample::stacks::sampling_signal::{SAMPLING_SIGNAL, is_sampling_signal};
use std::time::Duration;

/// Discards the sampling signal, and resumes the thread so that it comes to the stop `first` again without having got
/// any further. Returns whether that succeeded.
pub fn drain(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
    first: SignalInfo,
) -> Result<bool, SeizeError> {
    // If the sampling signal is gone, or has merged with `first`, the thread would run on while it is changed.
    let is_pending = thread.status().is_some_and(|status| {
        status.pending_for_thread.contains(SAMPLING_SIGNAL) && !status.blocked.contains(SAMPLING_SIGNAL)
    });
    match first {
        _ if !is_pending || first.signal == SAMPLING_SIGNAL => Ok(false),
        _ if first.is_syscall_stop() => drain_behind_syscall(tracer, thread),
        _ if first.can_be_requeued() => drain_behind_signal(tracer, thread, first.signal),
        _ => Ok(false),
    }
}

/// Resumes the thread with `first` while all signals but the sampling signal are blocked. The kernel puts a signal back
/// in the queue if it is blocked by the time the tracer passes it on.
///
/// If dbgprof dies, the debugger's thread finishes the drain. Undoing the drain would be wrong: a debugger that saw the
/// sampling signal's stop first would take it for the end of a function that it has called, and `first` for a crash.
fn drain_behind_signal(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
    first: SignalNumber,
) -> Result<bool, SeizeError> {
    let tid = thread.tid();
    let [change_mask, restore_mask] = mask_calls(tracer, tid);
    tracer.write_frame(
        ScratchStackSlot::ResumeFrame,
        InjectedSyscall::Resume(tid, Some(first)),
        ScratchStackSlot::PauseFrame,
    )?;

    // These calls fail only if the thread has been killed.
    tracer.set_recovery_frame(ScratchStackSlot::ChangeFrame);
    let is_saved = tracer.call(InjectedSyscall::GetSignalMask(tid, tracer.address(ScratchStackSlot::SavedState)))?;
    tracer.set_recovery_frame(ScratchStackSlot::ResumeFrame);
    let is_changed = is_saved && tracer.call(change_mask)?;
    tracer.set_recovery_frame(ScratchStackSlot::PauseFrame);
    let is_at_sampling_signal = is_changed
        && resume_to_stop(tracer, thread, Some(first))?
        && tracer.signal_info(tid)?.is_some_and(is_sampling_signal);
    tracer.set_recovery_frame(if is_at_sampling_signal {
        ScratchStackSlot::ReleaseFrame
    } else {
        ScratchStackSlot::ReturnToPollFrame
    });
    let is_restored = is_changed && tracer.call(restore_mask)?;
    tracer.set_recovery_frame(ScratchStackSlot::ReturnToPollFrame);
    Ok(is_at_sampling_signal && is_restored && tracer.call(InjectedSyscall::Resume(tid, None))?)
}

/// Writes the recovery frames of [`drain_behind_signal`]. The signal to resume with is filled in once it is known.
pub fn write_drain_frames(tracer: &impl SyscallInjector, tid: Tid) -> Result<(), SeizeError> {
    let [change_mask, restore_mask] = mask_calls(tracer, tid);
    tracer.write(ScratchStackSlot::TemporaryState, &SignalMask::all_but(SAMPLING_SIGNAL).0.to_ne_bytes())?;
    tracer.write_frame(ScratchStackSlot::ChangeFrame, change_mask, ScratchStackSlot::ResumeFrame)?;
    tracer.write_frame(
        ScratchStackSlot::ResumeFrame,
        InjectedSyscall::Resume(tid, None),
        ScratchStackSlot::PauseFrame,
    )?;
    write_wait_frames(tracer, tid)?;
    tracer.write_frame(ScratchStackSlot::RestoreFrame, restore_mask, ScratchStackSlot::ReleaseFrame)?;
    tracer.write_frame(
        ScratchStackSlot::ReleaseFrame,
        InjectedSyscall::Resume(tid, None),
        ScratchStackSlot::ReturnToPollFrame,
    )
}

/// Writes the frames from `PauseFrame` to `LastPauseFrame`, which give the thread time to stop. If the thread has
/// stopped, the check between two pauses writes its signal into the next pause's nanoseconds, which makes that pause
/// fail at once. A wait for the stop itself might never end: a main thread that has exited is not reported until the
/// debugger has collected the other threads.
fn write_wait_frames(tracer: &impl SyscallInjector, tid: Tid) -> Result<(), SeizeError> {
    const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_secs(2), Duration::from_secs(30)];
    /// Each pause has room for a `timespec` and for the `siginfo_t` that begins inside it.
    const SPACING: usize = 160;
    let mut pauses = [[0; SPACING]; PAUSES.len()];
    pauses.iter_mut().zip(PAUSES.map(timespec)).for_each(|(bytes, time)| bytes[..time.len()].copy_from_slice(&time));
    tracer.write(ScratchStackSlot::Pauses, pauses.as_flattened())?;
    let pause = |index: usize| InjectedSyscall::Sleep(tracer.within(ScratchStackSlot::Pauses, index * SPACING));
    let check_stop = |index: usize| {
        InjectedSyscall::GetSignalInfo(
            tid,
            tracer.within(ScratchStackSlot::Pauses, index * SPACING + TIMESPEC_INVALIDATING_OFFSET),
        )
    };
    tracer.write_frame(ScratchStackSlot::PauseFrame, pause(0), ScratchStackSlot::CheckStopFrame)?;
    tracer.write_frame(ScratchStackSlot::CheckStopFrame, check_stop(1), ScratchStackSlot::LongerPauseFrame)?;
    tracer.write_frame(ScratchStackSlot::LongerPauseFrame, pause(1), ScratchStackSlot::LastCheckStopFrame)?;
    tracer.write_frame(ScratchStackSlot::LastCheckStopFrame, check_stop(2), ScratchStackSlot::LastPauseFrame)?;
    tracer.write_frame(ScratchStackSlot::LastPauseFrame, pause(2), ScratchStackSlot::RestoreFrame)
}

/// Returns the calls that set the thread's temporary signal mask and restore its own.
fn mask_calls(tracer: &impl SyscallInjector, tid: Tid) -> [InjectedSyscall; 2] {
    [ScratchStackSlot::TemporaryState, ScratchStackSlot::SavedState]
        .map(|mask| InjectedSyscall::SetSignalMask(tid, tracer.address(mask)))
}

/// While the sampling signal is pending, a system call that is about to begin would fail with EINTR or write too
/// little. So the thread makes a harmless call instead and is rewound. It then takes the signal, and makes its own
/// call.
fn drain_behind_syscall(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
) -> Result<bool, SeizeError> {
    let tid = thread.tid();
    tracer.set_recovery_frame(ScratchStackSlot::ReturnToPollFrame);
    let Some(registers) = tracer.registers(tid)? else { return Ok(false) };
    keep_call_whole(tracer, thread, &registers)?;
    let rewound = registers.before_syscall();
    if !registers.is_entering_syscall() || thread.read_code(rewound.for_unwinding().pc()) != Some(SYSCALL) {
        return Ok(false);
    }
    let rewind = InjectedSyscall::SetRegisters(tid, tracer.address(ScratchStackSlot::SavedState));
    tracer.write(ScratchStackSlot::SavedState, &rewound.to_bytes())?;
    tracer.write(ScratchStackSlot::TemporaryState, &registers.with_harmless_syscall().to_bytes())?;
    tracer.write_frame(ScratchStackSlot::RestoreFrame, rewind, ScratchStackSlot::ReturnToPollFrame)?;
    tracer.write_frame(
        ScratchStackSlot::ResumeFrame,
        InjectedSyscall::Resume(tid, None),
        ScratchStackSlot::PauseFrame,
    )?;

    tracer.set_recovery_frame(ScratchStackSlot::ResumeFrame);
    // Either call fails only if the thread has been killed.
    let is_changed =
        tracer.call(InjectedSyscall::SetRegisters(tid, tracer.address(ScratchStackSlot::TemporaryState)))?;
    tracer.set_recovery_frame(ScratchStackSlot::PauseFrame);
    let has_returned = is_changed && resume_to_stop(tracer, thread, None)?;
    tracer.set_recovery_frame(ScratchStackSlot::ReturnToPollFrame);
    Ok(has_returned
        && tracer.call(rewind)?
        && resume_to_stop(tracer, thread, None)?
        && tracer.signal_info(tid)?.is_some_and(is_sampling_signal)
        && tracer.call(InjectedSyscall::Resume(tid, None))?)
}

/// Repairs the system call that the sampling signal has interrupted, if there is one.
pub fn keep_call_whole(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
    at_stop: &UserRegisters,
) -> Result<(), SeizeError> {
    if let Some(resuming) = thread.registers_to_resume(at_stop) {
        tracer.write(ScratchStackSlot::TemporaryState, &resuming.to_bytes())?;
        tracer.call(InjectedSyscall::SetRegisters(thread.tid(), tracer.address(ScratchStackSlot::TemporaryState)))?;
    }
    Ok(())
}

/// Resumes a thread that can only stop again or die as soon as it gets a CPU, and returns whether it stopped. The
/// thread must not be left half changed, so the wait has no time limit.
fn resume_to_stop(
    tracer: &mut impl SyscallInjector,
    thread: &impl ThreadInspectorForBorrow,
    signal: Option<SignalNumber>,
) -> Result<bool, SeizeError> {
    Ok(tracer.call(InjectedSyscall::Resume(thread.tid(), signal))? && thread.await_stop())
}
