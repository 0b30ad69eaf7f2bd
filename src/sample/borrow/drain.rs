//! Rule 2: another stop came first, and our signal is still pending behind it.

use super::loan::{Loan, Slot};
use super::{SIGNAL, is_ours};
use crate::sample::procfs::Letter;
use crate::sample::subject::Subject;
use crate::sys::injection::Call;
use crate::sys::ptrace::Lost;
use crate::sys::signals::{SignalMask, SignalNumber};
use std::time::Duration;

/// Takes our signal out, and leaves the thread to stop for `first` again without having run an instruction.
/// The kernel puts a signal back in the queue if it is blocked by the time the tracer passes it on.
pub fn drain(loan: &mut Loan, subject: &Subject, first: SignalNumber) -> Result<bool, Lost> {
    let tid = subject.tid;
    // With ours gone, or merged with `first`, the thread would run on with its signals blocked.
    let is_pending = subject.files.status().is_some_and(|status| status.pending_for_thread.contains(SIGNAL));
    if first == SIGNAL || !is_pending || !loan.call(Call::GetSignalMask(tid, loan.address(Slot::SavedMask)))? {
        return Ok(false);
    }
    let restore_mask = Call::SetSignalMask(tid, loan.address(Slot::SavedMask));
    loan.write_frame(Slot::RestoreMaskFrame, restore_mask, Slot::Home)?;
    loan.write_frame(Slot::PauseFrame, Call::Pause, Slot::RestoreMaskFrame)?;
    loan.write(Slot::NewMask, &SignalMask::all_but(SIGNAL).0.to_ne_bytes())?;

    loan.rescue = Slot::PauseFrame;
    let is_at_ours = loan.call(Call::SetSignalMask(tid, loan.address(Slot::NewMask)))?
        && loan.call(Call::Resume(tid, Some(first)))?
        && has_stopped_again(subject)
        && loan.signal_info(tid)?.is_some_and(is_ours);
    loan.rescue = Slot::Home;
    loan.call(restore_mask)?;
    Ok(is_at_ours && loan.call(Call::Resume(tid, None))?)
}

/// The thread has only our signal left to take, so it stops or dies as soon as it gets a CPU.
fn has_stopped_again(subject: &Subject) -> bool {
    loop {
        match subject.files.stat().map(|stat| stat.letter) {
            Some(Letter::Traced) => return true,
            Some(Letter::Running) => std::thread::sleep(Duration::from_micros(20)),
            _ => return false,
        }
    }
}
