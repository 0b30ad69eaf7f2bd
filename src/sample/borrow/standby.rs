//! Rule 4, from the sending of our signal until dbgprof has seen which stop came.
//!
//! If a breakpoint came first and dbgprof dies, the debugger must not meet our signal behind it: it would count the hit
//! twice. So its thread is left with frames that look at the stop, and drain the signal or go home. A frame cannot
//! branch, but it can copy bytes into a later one:
//!
//! | frame | does |
//! | --- | --- |
//! | `InspectFrame` | reads the stop's signal and code |
//! | `IndexFrame` | makes them indexes into two tables, and hands the signal to the drain |
//! | `LookupFrame` | copies the two entries into the gates, as where to go next |
//! | `SignalGate`, `CodeGate` | save the thread's mask for the drain, and lead on or home |
//! | `ResendFrame` | sends our signal, which dbgprof may not have lived to do; two would merge |

use super::loan::{Loan, Slot};
use super::{SIGNAL, drain};
use crate::sample::subject::Subject;
use crate::sys::injection::{
    ByteCopy, FRAME_DATA_OFFSET, FRAME_NEXT_OFFSET, InjectedSyscall, ScratchStack, SignalInfo, timespec,
};
use crate::sys::ptrace::TraceeError;
use std::time::Duration;

/// Indexed by a byte. Slots are aligned, so that is the lowest byte of an entry's address.
const TABLE_SIZE: usize = 256;
const FIRST_WAIT: Duration = Duration::from_millis(300);

/// Nothing acts on these frames until [`Loan::stand_by`].
pub fn prepare(loan: &Loan, subject: &Subject) -> Result<(), TraceeError> {
    let (tid, answer) = (subject.tid, loan.address(Slot::Answer));
    let table = |passes: fn(u8) -> bool, on: Slot| {
        let next = move |byte| loan.address(if passes(byte) { on } else { Slot::Home });
        (0..=u8::MAX).map(move |byte| next(byte).0.to_le_bytes()[ScratchStack::BRANCH_BYTE])
    };
    let tables =
        table(SignalInfo::is_trap_signal, Slot::CodeGate).chain(table(SignalInfo::is_trap_code, Slot::ResendFrame));
    let exit_of = |gate| loan.within(gate, FRAME_NEXT_OFFSET + ScratchStack::BRANCH_BYTE);
    let lookups = [
        ByteCopy { from: loan.address(Slot::Tables), to: exit_of(Slot::SignalGate) },
        ByteCopy { from: loan.within(Slot::Tables, TABLE_SIZE), to: exit_of(Slot::CodeGate) },
    ];
    let index_of = |lookup| loan.within(Slot::Lookups, ByteCopy::source_offset(lookup));
    let indexes = [
        ByteCopy { from: answer, to: index_of(0) },
        ByteCopy { from: loan.within(Slot::Answer, SignalInfo::CODE_OFFSET), to: index_of(1) },
        ByteCopy { from: answer, to: loan.within(Slot::ResumeFrame, FRAME_DATA_OFFSET) },
    ];
    loan.write(Slot::Tables, &tables.collect::<Vec<_>>())?;
    loan.write(Slot::Lookups, &ByteCopy::list(&lookups))?;
    loan.write(Slot::Indexes, &ByteCopy::list(&indexes))?;
    loan.write(Slot::FirstWait, &timespec(FIRST_WAIT))?;
    // If the thread has not stopped, its stop cannot be read, and signal 0 leads home.
    loan.write(Slot::Answer, &[0; SignalInfo::HEAD_SIZE])?;

    let copy = |list, copies: &[ByteCopy]| InjectedSyscall::Copy(loan.tid(), loan.address(list), copies.len());
    let save_mask = InjectedSyscall::GetSignalMask(tid, loan.address(Slot::Saved));
    loan.write_frame(Slot::InspectFrame, InjectedSyscall::GetSignalInfo(tid, answer), Slot::IndexFrame)?;
    loan.write_frame(Slot::IndexFrame, copy(Slot::Indexes, &indexes), Slot::LookupFrame)?;
    loan.write_frame(Slot::LookupFrame, copy(Slot::Lookups, &lookups), Slot::SignalGate)?;
    loan.write_frame(Slot::SignalGate, save_mask, Slot::Home)?;
    loan.write_frame(Slot::CodeGate, save_mask, Slot::Home)?;
    loan.write_frame(Slot::ResendFrame, InjectedSyscall::Send(subject.space.pid, tid, SIGNAL), Slot::ChangeFrame)?;
    drain::write_frames(loan, tid)?;
    loan.write_home()
}
