//! Whether a running thread was caught in a page fault, and on what memory.
//!
//! A stop that is asked for during a fault arrives as the fault ends, with the instruction not yet done. So the share of
//! such stops is the share of time in faults.

use super::subject::Subject;
use crate::recording::PageFaultKind;
use crate::sys::memory;
use crate::sys::operands::{LONGEST_INSTRUCTION, repeats, touched_by};
use crate::sys::perf_event::PerfSample;
use crate::sys::registers::UserRegisters;
use std::sync::atomic::Ordering;

/// This many faults since the last stop are a storm, even if the thread is waiting for a CPU just now.
const STORM: u64 = 200;

/// `faults_before` is the thread's count from just before the stop. The thread may be running again.
pub fn fault_at(subject: &Subject, registers: &UserRegisters, faults_before: u64) -> Option<PageFaultKind> {
    let at_last_stop = subject.faults_at_last_stop.swap(faults_before, Ordering::Relaxed);
    fault(subject, registers, || {
        faults_before.saturating_sub(at_last_stop) >= STORM
            || subject.files.stat().is_some_and(|now| now.page_faults > faults_before)
    })
}

/// perf_event samples the fault itself.
pub fn fault_in_sample(subject: &Subject, sample: &PerfSample) -> Option<PageFaultKind> {
    fault(subject, &sample.registers, || sample.was_in_kernel)
}

/// A long `rep` instruction is unfinished at any interrupt, so there `has_other_sign` must agree.
fn fault(subject: &Subject, registers: &UserRegisters, has_other_sign: impl FnOnce() -> bool) -> Option<PageFaultKind> {
    if !registers.instruction_is_unfinished() {
        return None;
    }
    let mut code = [0; LONGEST_INSTRUCTION];
    let length = memory::read(subject.tid, registers.for_unwinding().pc(), &mut code).unwrap_or(0);
    if repeats(&code[..length]) && !has_other_sign() {
        return None;
    }
    let regions = subject.space.regions(subject.tid);
    let is_managed = touched_by(&code[..length], registers).into_iter().any(|address| regions.is_managed(address));
    Some(if is_managed { PageFaultKind::Managed } else { PageFaultKind::Ordinary })
}
