//! What a borrow does with each kind of stop, and what is left to do if dbgprof dies meanwhile.

use super::fakes::{
    FakeDebuggerThread, FakeProgramThread, PC, THREAD, mask_of, registers, running, stop_for, with_signal_pending,
};
use crate::arch::injection::SignalInfo;
use crate::arch::registers::UserRegisters;
use crate::linux::procfs::ProcStatus;
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::linux::{Address, Pid};
use crate::sample::stacks::borrow::drain::write_drain_frames;
use crate::sample::stacks::borrow::injector::ScratchStackSlot;
use crate::sample::stacks::borrow::single_step::{
    NotSingleSteppingCheck, NotSingleSteppingEvidence, ThreadSchedulingSnapshot,
};
use crate::sample::stacks::borrow::stop_handling::{BorrowNoStackReason, handle_stop};

fn own_stop() -> SignalInfo {
    stop_for(libc::SIGWINCH, libc::SI_TKILL, Pid::own())
}

fn breakpoint() -> SignalInfo {
    stop_for(libc::SIGTRAP, libc::SI_KERNEL, Pid(0))
}

fn syscall_stop() -> SignalInfo {
    stop_for(libc::SIGTRAP, libc::SIGTRAP | 0x80, Pid(0))
}

fn entering_write() -> FakeDebuggerThread {
    let mut debugger = FakeDebuggerThread::new(&[syscall_stop(), syscall_stop(), own_stop()]);
    debugger.registers = Some(registers(libc::SYS_write, -libc::ENOSYS, false));
    debugger
}

/// Returns `None` if the stop gives a stack.
fn handle(debugger: &mut FakeDebuggerThread, thread: &FakeProgramThread) -> Option<BorrowNoStackReason> {
    write_drain_frames(debugger, THREAD).unwrap();
    handle_stop(debugger, thread, &NotSingleSteppingEvidence::not_stopped_since_resume(0)).unwrap().err()
}

#[test]
fn dbgprofs_own_stop_gives_a_stack_and_changes_nothing() {
    let mut debugger = FakeDebuggerThread::new(&[own_stop()]);
    assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), None);
    assert!(debugger.changes().is_empty());
    assert_eq!(debugger.recovery_frame, ScratchStackSlot::ReturnToPollFrame);
}

#[test]
fn a_system_call_that_the_signal_interrupted_is_restarted() {
    for (stop, reason) in [(own_stop(), None), (syscall_stop(), Some(BorrowNoStackReason::DrainFailed))] {
        let mut debugger = FakeDebuggerThread::new(&[stop]);
        debugger.registers = Some(registers(libc::SYS_epoll_wait, -libc::EINTR, false));
        assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), reason);
        assert_eq!(debugger.changes(), ["temporary registers"]);
        let resuming =
            UserRegisters::from_bytes(debugger.data_in(ScratchStackSlot::TemporaryState).try_into().unwrap());
        assert!(resuming.is_restarted_unless_handled());
    }
}

#[test]
fn a_displaced_step_is_continued_as_a_step() {
    let mut debugger = FakeDebuggerThread::new(&[own_stop()]);
    let thread = FakeProgramThread { is_in_displaced_step: true, ..Default::default() };
    assert_eq!(handle(&mut debugger, &thread), Some(BorrowNoStackReason::DisplacedStep));
    assert_eq!(debugger.changes(), ["step"]);
}

#[test]
fn a_thread_that_may_still_be_stepping_is_left_to_the_debugger() {
    let thread = FakeProgramThread { page_faults: 1, ..Default::default() };
    let first = ThreadSchedulingSnapshot::read(&thread).unwrap();
    let after_sleeps = ThreadSchedulingSnapshot { status: ProcStatus { voluntary_switches: 2, ..running() }, ..first };
    let evidence = NotSingleSteppingCheck::new(first, 0).observe(after_sleeps).unwrap();
    let mut debugger = FakeDebuggerThread::new(&[own_stop()]);
    debugger.registers = Some(registers(-1, 0, true));
    assert_eq!(
        handle_stop(&mut debugger, &thread, &evidence).unwrap().err(),
        Some(BorrowNoStackReason::LeftToDebugger)
    );
    assert!(debugger.changes().is_empty());
}

#[test]
fn a_thread_whose_stop_or_registers_cannot_be_read_is_not_changed() {
    for (stops, reason) in
        [(vec![], BorrowNoStackReason::LeftToDebugger), (vec![own_stop()], BorrowNoStackReason::ThreadKilled)]
    {
        let mut debugger = FakeDebuggerThread::new(&stops);
        debugger.registers = None;
        assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), Some(reason));
        assert!(debugger.changes().is_empty());
    }
}

#[test]
fn a_breakpoint_that_came_first_is_queued_again() {
    let mut debugger = FakeDebuggerThread::new(&[breakpoint(), own_stop()]);
    assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), Some(BorrowNoStackReason::Drained));
    assert_eq!(debugger.changes(), ["temporary mask", "resume with 5", "saved mask", "resume"]);
    let temporary_mask = debugger.data_in(ScratchStackSlot::TemporaryState);
    assert_eq!(temporary_mask, SignalMask::all_but(SignalNumber::WINCH).0.to_ne_bytes());
    assert_eq!(debugger.recovery_frame, ScratchStackSlot::ReturnToPollFrame);
}

#[test]
fn the_debugger_finishes_a_drain_at_whichever_call_dbgprof_dies() {
    let mut debugger = FakeDebuggerThread::new(&[breakpoint(), own_stop()]);
    handle(&mut debugger, &FakeProgramThread::default());
    // The first call only reads the stop. Its recovery frames branch, which the fake does not model.
    assert_eq!(debugger.calls[0].1, ScratchStackSlot::InspectFrame);
    for index in 1..debugger.calls.len() {
        assert_eq!(debugger.changes_after_death_in(index), debugger.changes(), "call {index}");
    }
}

#[test]
fn a_third_stop_during_a_drain_is_kept_and_the_mask_is_restored() {
    let mut debugger = FakeDebuggerThread::new(&[breakpoint(), stop_for(libc::SIGSTOP, libc::SI_TKILL, Pid(1))]);
    assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), Some(BorrowNoStackReason::DrainFailed));
    assert_eq!(debugger.changes(), ["temporary mask", "resume with 5", "saved mask"]);
    assert_eq!(debugger.changes_after_death_in(debugger.calls.len() - 1), debugger.changes());
}

#[test]
fn a_thread_that_dies_during_a_drain_is_not_resumed_again() {
    let mut debugger = FakeDebuggerThread::new(&[breakpoint(), own_stop()]);
    let thread = FakeProgramThread { dies_when_resumed: true, ..Default::default() };
    assert_eq!(handle(&mut debugger, &thread), Some(BorrowNoStackReason::DrainFailed));
    assert_eq!(debugger.changes(), ["temporary mask", "resume with 5", "saved mask"]);
}

#[test]
fn stops_that_cannot_be_queued_again_are_not_drained() {
    let clone_event = stop_for(libc::SIGTRAP, libc::SIGTRAP | libc::PTRACE_EVENT_CLONE << 8, Pid(0));
    let sent = |signal| stop_for(signal, libc::SI_TKILL, Pid(0));
    for first in [clone_event, sent(libc::SIGSTOP), sent(libc::SIGRTMIN()), sent(libc::SIGWINCH)] {
        let mut debugger = FakeDebuggerThread::new(&[first, own_stop()]);
        assert_eq!(
            handle(&mut debugger, &FakeProgramThread::default()),
            Some(BorrowNoStackReason::DrainFailed),
            "{first:?}"
        );
        assert!(debugger.changes().is_empty(), "{first:?}");
    }
}

#[test]
fn nothing_is_drained_unless_the_signal_would_stop_the_thread() {
    for status in [running(), ProcStatus { blocked: mask_of(SignalNumber::WINCH), ..with_signal_pending() }] {
        let mut debugger = FakeDebuggerThread::new(&[breakpoint()]);
        let thread = FakeProgramThread { status, ..Default::default() };
        assert_eq!(handle(&mut debugger, &thread), Some(BorrowNoStackReason::DrainFailed));
        assert!(debugger.changes().is_empty());
    }
}

#[test]
fn a_system_call_that_is_about_to_begin_is_replaced_and_made_again() {
    let mut debugger = entering_write();
    assert_eq!(handle(&mut debugger, &FakeProgramThread::default()), Some(BorrowNoStackReason::Drained));
    assert_eq!(debugger.changes(), ["temporary registers", "resume", "saved registers", "resume", "resume"]);
    let registers_in = |slot| UserRegisters::from_bytes(debugger.data_in(slot).try_into().unwrap());
    assert_eq!(
        registers_in(ScratchStackSlot::TemporaryState).syscall(),
        registers(libc::SYS_getpid, 0, false).syscall()
    );
    let rewound = registers_in(ScratchStackSlot::SavedState);
    assert_eq!((rewound.for_unwinding().pc(), rewound.syscall_result()), (Address(PC - 2), libc::SYS_write));
}

#[test]
fn a_replaced_system_call_is_put_back_at_whichever_call_dbgprof_dies() {
    let mut debugger = entering_write();
    handle(&mut debugger, &FakeProgramThread::default());
    for index in 1..debugger.calls.len() {
        let changes = debugger.changes_after_death_in(index);
        let is_put_back = changes.iter().take(3).eq(["temporary registers", "resume", "saved registers"].iter());
        assert!(changes.is_empty() || is_put_back, "call {index}: {changes:?}");
    }
}

#[test]
fn a_system_call_made_by_another_instruction_is_not_rewound() {
    const INT_80: [u8; 2] = [0xcd, 0x80];
    let mut debugger = entering_write();
    let thread = FakeProgramThread { code: INT_80, ..Default::default() };
    assert_eq!(handle(&mut debugger, &thread), Some(BorrowNoStackReason::DrainFailed));
    assert!(debugger.changes().is_empty());
}
