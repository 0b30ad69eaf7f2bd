//! Keeps rule 4 from the moment that the sampling signal is sent until dbgprof has seen which stop came.
//!
//! If a breakpoint came first and dbgprof dies, the debugger must not find the sampling signal behind it, or it would
//! count the breakpoint hit twice. So the debugger's thread is left with signal frames that inspect the stop, and then
//! either drain the signal or return to `poll`. A frame cannot branch, but it can copy bytes into a later frame:
//!
//! | frame | what it does |
//! | --- | --- |
//! | `InspectFrame` | reads the stop's signal and code |
//! | `IndexFrame` | makes them indexes into two tables, and hands the signal to the drain |
//! | `LookupFrame` | copies the two entries into the two branch frames, as their next frame |
//! | `SignalBranchFrame`, `CodeBranchFrame` | save the thread's mask for the drain, and go on or return to `poll` |
//! | `ResendFrame` | sends the sampling signal, in case dbgprof died before it did; two such signals merge |

use super::drain::write_drain_frames;
use super::injector::{ScratchStackSlot, SyscallInjector};
use super::tracer::BorrowedTracer;
use crate::arch::injection::{
    ByteCopyForBorrowedThread, FRAME_DATA_OFFSET, FRAME_NEXT_OFFSET, InjectedSyscall, ScratchStack, SignalInfo,
    timespec,
};
use crate::linux::ptrace::SeizeError;
use crate::sample::stacks::sampling_signal::SAMPLING_SIGNAL;
use crate::sample::stacks::thread::SampledThread;
use std::time::Duration;

/// A table is indexed by one byte. Slots are aligned, so the index is the lowest byte of an entry's address.
const TABLE_SIZE: usize = 256;
const FIRST_WAIT: Duration = Duration::from_millis(300);

/// The frames have no effect until [`BorrowedTracer::arm_recovery`] is called.
pub fn write_recovery_frames(tracer: &BorrowedTracer, thread: &SampledThread) -> Result<(), SeizeError> {
    let (tid, stop_info) = (thread.tid, tracer.address(ScratchStackSlot::CallResult));
    let table = |passes: fn(u8) -> bool, next_frame: ScratchStackSlot| {
        let next =
            move |byte| tracer.address(if passes(byte) { next_frame } else { ScratchStackSlot::ReturnToPollFrame });
        (0..=u8::MAX).map(move |byte| next(byte).0.to_le_bytes()[ScratchStack::BRANCH_BYTE])
    };
    let tables = table(SignalInfo::is_trap_signal, ScratchStackSlot::CodeBranchFrame)
        .chain(table(SignalInfo::is_trap_code, ScratchStackSlot::ResendFrame));
    let branch_target_of = |branch| tracer.within(branch, FRAME_NEXT_OFFSET + ScratchStack::BRANCH_BYTE);
    let lookups = [
        ByteCopyForBorrowedThread {
            from: tracer.address(ScratchStackSlot::Tables),
            to: branch_target_of(ScratchStackSlot::SignalBranchFrame),
        },
        ByteCopyForBorrowedThread {
            from: tracer.within(ScratchStackSlot::Tables, TABLE_SIZE),
            to: branch_target_of(ScratchStackSlot::CodeBranchFrame),
        },
    ];
    let index_of = |lookup| tracer.within(ScratchStackSlot::Lookups, ByteCopyForBorrowedThread::source_offset(lookup));
    let indexes = [
        ByteCopyForBorrowedThread { from: stop_info, to: index_of(0) },
        ByteCopyForBorrowedThread {
            from: tracer.within(ScratchStackSlot::CallResult, SignalInfo::CODE_OFFSET),
            to: index_of(1),
        },
        ByteCopyForBorrowedThread {
            from: stop_info,
            to: tracer.within(ScratchStackSlot::ResumeFrame, FRAME_DATA_OFFSET),
        },
    ];
    tracer.write(ScratchStackSlot::Tables, &tables.collect::<Vec<_>>())?;
    tracer.write(ScratchStackSlot::Lookups, &ByteCopyForBorrowedThread::list(&lookups))?;
    tracer.write(ScratchStackSlot::Indexes, &ByteCopyForBorrowedThread::list(&indexes))?;
    tracer.write(ScratchStackSlot::FirstWait, &timespec(FIRST_WAIT))?;
    // If the thread has not stopped, its stop cannot be read. The signal then stays 0, which leads back to `poll`.
    tracer.write(ScratchStackSlot::CallResult, &[0; SignalInfo::HEAD_SIZE])?;

    let copy = |list, copies: &[ByteCopyForBorrowedThread]| {
        InjectedSyscall::Copy(tracer.tid(), tracer.address(list), copies.len())
    };
    let save_mask = InjectedSyscall::GetSignalMask(tid, tracer.address(ScratchStackSlot::SavedState));
    tracer.write_frame(
        ScratchStackSlot::InspectFrame,
        InjectedSyscall::GetSignalInfo(tid, stop_info),
        ScratchStackSlot::IndexFrame,
    )?;
    tracer.write_frame(
        ScratchStackSlot::IndexFrame,
        copy(ScratchStackSlot::Indexes, &indexes),
        ScratchStackSlot::LookupFrame,
    )?;
    tracer.write_frame(
        ScratchStackSlot::LookupFrame,
        copy(ScratchStackSlot::Lookups, &lookups),
        ScratchStackSlot::SignalBranchFrame,
    )?;
    tracer.write_frame(ScratchStackSlot::SignalBranchFrame, save_mask, ScratchStackSlot::ReturnToPollFrame)?;
    tracer.write_frame(ScratchStackSlot::CodeBranchFrame, save_mask, ScratchStackSlot::ReturnToPollFrame)?;
    tracer.write_frame(
        ScratchStackSlot::ResendFrame,
        InjectedSyscall::Send(thread.address_space.pid, tid, SAMPLING_SIGNAL),
        ScratchStackSlot::ChangeFrame,
    )?;
    write_drain_frames(tracer, tid)?;
    tracer.write_return_frame()
}
