//! When a borrow may send its signal, and how long it then waits for the stop.

use super::fakes::{FakeProgramThread, TRACER, mask_of, registers, running, with_signal_pending};
use crate::linux::Tid;
use crate::linux::procfs::{ProcStateLetter, ProcStatus, SchedStat};
use crate::linux::signals::{SignalMask, SignalNumber};
use crate::sample::stacks::borrow::signal_decision::{
    SendSignalDecision, can_take_signal_at_once, reason_not_to_signal,
};
use crate::sample::stacks::borrow::single_step::{
    NotSingleSteppingCheck, NotSingleSteppingEvidence, ThreadSchedulingSnapshot,
};
use crate::sample::stacks::borrow::stop_wait::SignalDeliveryTimeout;
use crate::sample::stacks::thread::ThreadBorrowHistory;
use std::time::{Duration, Instant};

/// Each row is the time and the CPU time in microseconds, the timeslices, and the voluntary and involuntary switches.
/// Returns the evidence after the last row.
fn evidence_after(rows: &[[u64; 5]]) -> Option<NotSingleSteppingEvidence> {
    let start = Instant::now();
    let mut check = NotSingleSteppingCheck::new(snapshot(start, rows[0]), 0);
    rows[1..].iter().fold(None, |_, &row| check.observe(snapshot(start, row)))
}

fn snapshot(
    start: Instant,
    [at, ran, timeslices, voluntary_switches, involuntary_switches]: [u64; 5],
) -> ThreadSchedulingSnapshot {
    ThreadSchedulingSnapshot {
        at: start + Duration::from_micros(at),
        status: ProcStatus { voluntary_switches, involuntary_switches, ..running() },
        schedstat: SchedStat { ran: Duration::from_micros(ran), queued: Duration::ZERO, timeslices },
    }
}

#[test]
fn a_thread_runs_freely_once_it_has_kept_a_cpu_for_longer_than_a_step() {
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [60, 0, 1, 0, 0]]).is_none());
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [60, 0, 1, 0, 0], [120, 0, 1, 0, 0]]).is_some());
}

#[test]
fn time_in_a_queue_or_in_an_earlier_timeslice_does_not_count() {
    assert!(evidence_after(&[[0, 0, 1, 0, 1], [500, 0, 1, 0, 1], [900, 0, 1, 0, 1]]).is_none());
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [100, 0, 2, 0, 1], [200, 0, 2, 0, 1]]).is_none());
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [100, 0, 2, 0, 1], [220, 0, 2, 0, 1]]).is_some());
}

#[test]
fn one_burst_of_cpu_time_or_one_sleep_is_not_enough() {
    assert!(evidence_after(&[[0, 0, 1, 0, 1], [500, 400, 2, 0, 2]]).is_none());
    assert!(evidence_after(&[[0, 0, 1, 0, 1], [200, 60, 2, 0, 2], [400, 120, 3, 0, 3]]).is_some());
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [200, 0, 1, 1, 0]]).is_none());
    assert!(evidence_after(&[[0, 0, 1, 0, 0], [200, 0, 2, 2, 0]]).is_some());
}

#[test]
fn the_debugger_is_held_longer_for_a_thread_that_has_run_once() {
    let start = Instant::now();
    let mut check = NotSingleSteppingCheck::new(snapshot(start, [0, 0, 1, 0, 1]), 0);
    let is_held = |check: &NotSingleSteppingCheck| {
        [900, 1500, 2000].map(|at| check.next_pause(start + Duration::from_micros(at)).is_some())
    };
    assert_eq!(is_held(&check), [true, false, false]);
    check.observe(snapshot(start, [500, 100, 2, 0, 2]));
    assert_eq!(is_held(&check), [true, true, false]);
}

#[test]
fn time_on_a_virtual_cpu_that_stood_still_is_no_evidence() {
    let evidence = evidence_after(&[[0, 0, 1, 0, 0], [200, 0, 1, 0, 0]]).unwrap();
    let holds = |ran| {
        let schedstat = SchedStat { ran: Duration::from_micros(ran), ..Default::default() };
        evidence.holds_at(&FakeProgramThread { schedstat, ..Default::default() }, &registers(-1, 0, false))
    };
    assert_eq!([119, 120].map(holds), [false, true]);
}

#[test]
fn an_unfinished_instruction_may_be_a_step_in_a_page_fault() {
    const MOV: [u8; 2] = [0x8b, 0x07];
    const REP_MOVSB: [u8; 2] = [0xf3, 0xa4];
    let holds = |evidence: &NotSingleSteppingEvidence, code, page_faults| {
        evidence.holds_at(&FakeProgramThread { code, page_faults, ..Default::default() }, &registers(-1, 0, true))
    };
    let has_slept = evidence_after(&[[0, 0, 1, 0, 0], [200, 0, 2, 2, 0]]).unwrap();
    assert_eq!([0, 3, 4].map(|faults| holds(&has_slept, MOV, faults)), [false, false, true]);
    assert_eq!([0, 3, 4].map(|faults| holds(&has_slept, REP_MOVSB, faults)), [true, false, true]);
    assert!(holds(&NotSingleSteppingEvidence::not_stopped_since_resume(0), MOV, 1));
}

#[test]
fn any_stop_since_dbgprofs_resume_may_have_begun_a_step() {
    let mut history = ThreadBorrowHistory::default();
    assert!(!history.has_not_stopped_since_resume(&running()));
    history.note_own_stop(Some(running()));
    assert!(history.has_not_stopped_since_resume(&ProcStatus { involuntary_switches: 9, ..running() }));
    assert!(!history.has_not_stopped_since_resume(&ProcStatus { voluntary_switches: 1, ..running() }));
}

#[test]
fn a_thread_that_has_blocked_the_signal_is_never_signalled_again() {
    let mut history = ThreadBorrowHistory::default();
    let mut is_in_use =
        |status| matches!(reason_not_to_signal(&status, &mut history, TRACER), Some(SendSignalDecision::SignalInUse));
    assert!(is_in_use(ProcStatus { caught: mask_of(SignalNumber::WINCH), ..running() }));
    // Only libc can block every signal, and it does so only for a moment.
    assert!(!is_in_use(ProcStatus { blocked: SignalMask::ALL, ..running() }));
    assert!(!is_in_use(running()));
    assert!(is_in_use(ProcStatus { blocked: mask_of(SignalNumber::WINCH), ..running() }));
    assert!(is_in_use(running()));
}

#[test]
fn a_thread_that_is_stopped_or_has_another_tracer_is_not_signalled() {
    let reason = |status| reason_not_to_signal(&status, &mut ThreadBorrowHistory::default(), TRACER);
    assert!(reason(running()).is_none());
    assert!(matches!(
        reason(ProcStatus { state: ProcStateLetter::Traced, ..running() }),
        Some(SendSignalDecision::NotNow)
    ));
    assert!(matches!(reason(ProcStatus { tracer: Some(Tid(99)), ..running() }), Some(SendSignalDecision::NotNow)));
}

#[test]
fn the_signal_is_not_sent_while_another_is_due() {
    let pending = ProcStatus { pending_for_process: mask_of(SignalNumber::TERM), ..running() };
    assert!(!can_take_signal_at_once(&pending));
    assert!(can_take_signal_at_once(&ProcStatus { blocked: mask_of(SignalNumber::TERM), ..pending }));
    assert!(!can_take_signal_at_once(&ProcStatus { blocked: SignalMask::ALL, ..running() }));
}

#[test]
fn the_wait_for_the_stop_is_short_only_if_the_signal_cannot_arrive() {
    let expires_at = |status| {
        let start = Instant::now();
        let mut timeout = SignalDeliveryTimeout::new(start);
        (0..20_000).find(|&millis| timeout.has_expired(&status, start + Duration::from_millis(millis)))
    };
    assert_eq!(expires_at(with_signal_pending()), Some(10_001));
    // This thread has taken the signal, and has been preempted before it could stop.
    assert_eq!(expires_at(running()), Some(10_001));
    assert_eq!(expires_at(ProcStatus { blocked: mask_of(SignalNumber::WINCH), ..with_signal_pending() }), Some(4));
    assert_eq!(expires_at(ProcStatus { state: ProcStateLetter::Sleeping, ..running() }), Some(4));
}
