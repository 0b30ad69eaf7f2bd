//! Rule 4, from the sending of our signal until dbgprof has seen which stop came.
//!
//! If a breakpoint came first and dbgprof dies, the debugger must not meet our signal behind it: it would count the hit
//! twice. So its thread is left with frames that look at the stop, and either drain it or go home. Frames cannot branch,
//! but they can copy bytes into later ones. One byte of the stop's code indexes a table, whose entry says where to go on.

use super::loan::{Loan, Slot};
use super::{SIGNAL, drain};
use crate::sample::subject::Subject;
use crate::sys::injection::{ByteCopy, Call, FRAME_DATA_OFFSET, FRAME_NEXT_OFFSET, Scratch, SignalInfo};
use crate::sys::ptrace::Lost;

/// Nothing acts on these frames until [`Loan::stand_by`].
pub fn prepare(loan: &Loan, subject: &Subject) -> Result<(), Lost> {
    let tid = subject.tid;
    let within = |slot, offset: usize| loan.address(slot).offset(offset as i64);
    let list = |index: usize| within(Slot::Copies, index * ByteCopy::SIZE);
    let copies = [
        ByteCopy { from: loan.address(Slot::Answer), to: within(Slot::ResumeFrame, FRAME_DATA_OFFSET) },
        // The table is aligned, so the lowest byte of its address is the index.
        ByteCopy { from: within(Slot::Answer, SignalInfo::CODE_OFFSET), to: list(2) },
        ByteCopy {
            from: loan.address(Slot::Table),
            to: within(Slot::BranchFrame, FRAME_NEXT_OFFSET + Scratch::PAIR_BYTE),
        },
    ];
    let next = |code| if SignalInfo::is_trap_or_fault(code) { Slot::ResendFrame } else { Slot::Home };
    let table: Vec<_> =
        (0..=u8::MAX).map(|code| loan.address(next(code)).0.to_le_bytes()[Scratch::PAIR_BYTE]).collect();
    loan.write(Slot::Table, &table)?;
    loan.write(Slot::Copies, copies.map(ByteCopy::to_bytes).as_flattened())?;
    // So it stays if the thread has not stopped.
    loan.write(Slot::Answer, &[0; SignalInfo::HEAD_SIZE])?;

    let copy = |index| Call::Copy(loan.tid(), list(index));
    loan.write_frame(Slot::InspectFrame, Call::GetSignalInfo(tid, loan.address(Slot::Answer)), Slot::SignalFrame)?;
    loan.write_frame(Slot::SignalFrame, copy(0), Slot::IndexFrame)?;
    loan.write_frame(Slot::IndexFrame, copy(1), Slot::LookupFrame)?;
    loan.write_frame(Slot::LookupFrame, copy(2), Slot::BranchFrame)?;
    loan.write_frame(Slot::BranchFrame, Call::GetSignalMask(tid, loan.address(Slot::Saved)), Slot::Home)?;
    // dbgprof may have died before it sent the signal, and the drain needs one. Two merge.
    loan.write_frame(Slot::ResendFrame, Call::Send(subject.space.pid, tid, SIGNAL), Slot::ChangeFrame)?;
    drain::write_frames(loan, tid)
}
