//! Rule 2: another stop came first, and our signal is still pending behind it.

use super::arrival::{Arrival, await_stop};
use super::loan::{Loan, Slot};
use super::{SIGNAL, is_ours};
use crate::sample::subject::Subject;
use crate::sys::injection::{InjectedSyscall, SPOILING_OFFSET, SYSCALL, SignalInfo, timespec};
use crate::sys::ptrace::TraceeError;
use crate::sys::signals::{SignalMask, SignalNumber};
use crate::sys::{Tid, memory};
use std::time::{Duration, Instant};

/// Takes our signal out, and leaves the thread to come to the stop `first` again without having got any further.
pub fn drain(loan: &mut Loan, subject: &Subject, first: SignalInfo) -> Result<bool, TraceeError> {
    // With ours gone, or merged with `first`, the thread would run on while it is changed.
    let is_pending = subject
        .files
        .status()
        .is_some_and(|status| status.pending_for_thread.contains(SIGNAL) && !status.blocked.contains(SIGNAL));
    match first {
        _ if !is_pending || first.signal == SIGNAL => Ok(false),
        _ if first.is_syscall_stop() => behind_syscall(loan, subject),
        _ if first.can_be_requeued() => behind_signal(loan, subject, first.signal),
        _ => Ok(false),
    }
}

/// The kernel puts a signal back in the queue if it is blocked by the time the tracer passes it on.
///
/// Left alone, the debugger's thread finishes the drain. Undoing it would not do: a debugger that saw our signal's stop
/// first would take it for the end of a function that it has called, and `first` for a crash.
fn behind_signal(loan: &mut Loan, subject: &Subject, first: SignalNumber) -> Result<bool, TraceeError> {
    let tid = subject.tid;
    let [change_mask, restore_mask] = mask_calls(loan, tid);
    loan.write_frame(Slot::ResumeFrame, InjectedSyscall::Resume(tid, Some(first)), Slot::PauseFrame)?;

    // These calls fail only if the thread has been killed.
    loan.rescue = Slot::ChangeFrame;
    let is_saved = loan.call(InjectedSyscall::GetSignalMask(tid, loan.address(Slot::Saved)))?;
    loan.rescue = Slot::ResumeFrame;
    let is_changed = is_saved && loan.call(change_mask)?;
    loan.rescue = Slot::PauseFrame;
    let is_at_ours =
        is_changed && resume_to_stop(loan, subject, Some(first))? && loan.signal_info(tid)?.is_some_and(is_ours);
    loan.rescue = if is_at_ours { Slot::ReleaseFrame } else { Slot::Home };
    let is_restored = is_changed && loan.call(restore_mask)?;
    loan.rescue = Slot::Home;
    Ok(is_at_ours && is_restored && loan.call(InjectedSyscall::Resume(tid, None))?)
}

/// The frames of [`behind_signal`]. The signal to resume with is filled in once it is known.
pub fn write_frames(loan: &Loan, tid: Tid) -> Result<(), TraceeError> {
    let [change_mask, restore_mask] = mask_calls(loan, tid);
    loan.write(Slot::Changed, &SignalMask::all_but(SIGNAL).0.to_ne_bytes())?;
    loan.write_frame(Slot::ChangeFrame, change_mask, Slot::ResumeFrame)?;
    loan.write_frame(Slot::ResumeFrame, InjectedSyscall::Resume(tid, None), Slot::PauseFrame)?;
    write_wait(loan, tid)?;
    loan.write_frame(Slot::RestoreFrame, restore_mask, Slot::ReleaseFrame)?;
    loan.write_frame(Slot::ReleaseFrame, InjectedSyscall::Resume(tid, None), Slot::Home)
}

/// The frames from `PauseFrame` to `RestoreFrame`, which give the thread time to stop. A look at a stopped thread writes
/// its signal into the next pause's nanoseconds, which makes that pause invalid. A wait for the stop itself might never
/// end: a leader that has exited is not reported until the debugger has collected the other threads.
fn write_wait(loan: &Loan, tid: Tid) -> Result<(), TraceeError> {
    const PAUSES: [Duration; 3] = [Duration::from_millis(50), Duration::from_secs(2), Duration::from_secs(30)];
    /// Room for a `timespec` and the `siginfo_t` that begins in it.
    const SPACING: usize = 160;
    let mut pauses = [[0; SPACING]; PAUSES.len()];
    pauses.iter_mut().zip(PAUSES.map(timespec)).for_each(|(room, time)| room[..time.len()].copy_from_slice(&time));
    loan.write(Slot::Pauses, pauses.as_flattened())?;
    let pause = |index: usize| InjectedSyscall::Sleep(loan.within(Slot::Pauses, index * SPACING));
    let look = |index: usize| {
        InjectedSyscall::GetSignalInfo(tid, loan.within(Slot::Pauses, index * SPACING + SPOILING_OFFSET))
    };
    loan.write_frame(Slot::PauseFrame, pause(0), Slot::LookFrame)?;
    loan.write_frame(Slot::LookFrame, look(1), Slot::LongerPauseFrame)?;
    loan.write_frame(Slot::LongerPauseFrame, pause(1), Slot::LastLookFrame)?;
    loan.write_frame(Slot::LastLookFrame, look(2), Slot::LastPauseFrame)?;
    loan.write_frame(Slot::LastPauseFrame, pause(2), Slot::RestoreFrame)
}

fn mask_calls(loan: &Loan, tid: Tid) -> [InjectedSyscall; 2] {
    [Slot::Changed, Slot::Saved].map(|mask| InjectedSyscall::SetSignalMask(tid, loan.address(mask)))
}

/// With our signal pending, a call that is about to begin would fail with EINTR or write too little. So the thread makes
/// a harmless call in its place and is wound back: it takes the signal, and then makes its own call.
fn behind_syscall(loan: &mut Loan, subject: &Subject) -> Result<bool, TraceeError> {
    let tid = subject.tid;
    loan.rescue = Slot::Home;
    let Some(registers) = loan.registers(tid)? else { return Ok(false) };
    if registers.needs_restart() {
        loan.call(InjectedSyscall::RestartSyscall(tid))?;
    }
    let rewound = registers.before_syscall();
    if !registers.is_entering_syscall() || memory::read_array(tid, rewound.for_unwinding().pc()) != Ok(SYSCALL) {
        return Ok(false);
    }
    let rewind = InjectedSyscall::SetRegisters(tid, loan.address(Slot::Saved));
    loan.write(Slot::Saved, &rewound.to_bytes())?;
    loan.write(Slot::Changed, &registers.with_harmless_syscall().to_bytes())?;
    loan.write_frame(Slot::RestoreFrame, rewind, Slot::Home)?;
    loan.write_frame(Slot::ResumeFrame, InjectedSyscall::Resume(tid, None), Slot::PauseFrame)?;

    loan.rescue = Slot::ResumeFrame;
    // Either call fails only if the thread has been killed.
    let is_changed = loan.call(InjectedSyscall::SetRegisters(tid, loan.address(Slot::Changed)))?;
    loan.rescue = Slot::PauseFrame;
    let has_returned = is_changed && resume_to_stop(loan, subject, None)?;
    loan.rescue = Slot::Home;
    Ok(has_returned
        && loan.call(rewind)?
        && resume_to_stop(loan, subject, None)?
        && loan.signal_info(tid)?.is_some_and(is_ours)
        && loan.call(InjectedSyscall::Resume(tid, None))?)
}

/// For a thread that can do nothing but stop again or die, as soon as it gets a CPU. It must not be left half changed,
/// so the wait lasts for as long as that takes.
fn resume_to_stop(loan: &mut Loan, subject: &Subject, signal: Option<SignalNumber>) -> Result<bool, TraceeError> {
    Ok(loan.call(InjectedSyscall::Resume(subject.tid, signal))?
        && await_stop(subject, Instant::now(), |_| true) == Arrival::Stopped)
}
