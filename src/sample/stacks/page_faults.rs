//! Finds out whether a running thread was sampled in a page fault, and on what kind of memory.
//!
//! A stop that is requested during a fault arrives as the fault ends, before the instruction has completed. So the
//! share of such stops is the share of time spent in faults.

use super::thread::SampledThread;
use crate::arch::operands::{LONGEST_INSTRUCTION, addresses_touched_by, has_rep_prefix};
use crate::arch::registers::UserRegisters;
use crate::linux::memory;
use crate::linux::perf_event::PerfSample;
use crate::recording::PageFaultKind;
use std::sync::atomic::Ordering;

/// This many faults since the last stop show that the thread faults all the time, even if it is waiting for a CPU just
/// now and its count stands still.
const FREQUENT_FAULTS_THRESHOLD: u64 = 200;

/// `faults_before` is the thread's count of page faults just before the stop. The thread may be running again.
pub fn fault_at_stop(thread: &SampledThread, registers: &UserRegisters, faults_before: u64) -> Option<PageFaultKind> {
    let at_last_stop = thread.faults_at_last_stop.swap(faults_before, Ordering::Relaxed);
    fault_kind(thread, registers, || {
        faults_before.saturating_sub(at_last_stop) >= FREQUENT_FAULTS_THRESHOLD
            || thread.files.stat().is_some_and(|now| now.page_faults > faults_before)
    })
}

/// perf_event takes its sample during the fault, while the thread is in the kernel.
pub fn fault_in_sample(thread: &SampledThread, sample: &PerfSample) -> Option<PageFaultKind> {
    fault_kind(thread, &sample.registers, || sample.was_in_kernel)
}

/// A long `rep` instruction is unfinished at any interrupt, so it counts as a fault only if `has_other_sign` agrees.
fn fault_kind(
    thread: &SampledThread,
    registers: &UserRegisters,
    has_other_sign: impl FnOnce() -> bool,
) -> Option<PageFaultKind> {
    if !registers.instruction_is_unfinished() {
        return None;
    }
    let mut code = [0; LONGEST_INSTRUCTION];
    let length = memory::read(thread.tid, registers.for_unwinding().pc(), &mut code).unwrap_or(0);
    if has_rep_prefix(&code[..length]) && !has_other_sign() {
        return None;
    }
    let regions = thread.address_space.regions(thread.tid);
    let is_managed =
        addresses_touched_by(&code[..length], registers).into_iter().any(|address| regions.is_managed(address));
    Some(if is_managed { PageFaultKind::Managed } else { PageFaultKind::Ordinary })
}
