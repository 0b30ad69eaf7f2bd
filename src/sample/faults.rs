//! Whether a running thread was caught in a page fault, and on what memory.
//!
//! A stop that is asked for during a fault arrives as the fault ends, with the instruction not yet done. So the share of
//! such stops is the share of time in faults.

use super::subject::Subject;
use crate::recording::Fault;
use crate::sys::memory;
use crate::sys::operands::{LONGEST_INSTRUCTION, touched_by};
use crate::sys::registers::UserRegisters;

/// `faults_before` is the thread's count from just before the stop. The thread may be running again.
pub fn fault_at(subject: &Subject, registers: &UserRegisters, faults_before: u64) -> Option<Fault> {
    // A long `rep` instruction is unfinished at any interrupt, so the count must have climbed too.
    if !registers.instruction_is_unfinished() || subject.files.stat()?.page_faults == faults_before {
        return None;
    }
    let mut code = [0; LONGEST_INSTRUCTION];
    let length = memory::read(subject.tid, registers.for_unwinding().pc(), &mut code).unwrap_or(0);
    let regions = subject.space.regions(subject.tid);
    let is_managed = touched_by(&code[..length], registers).into_iter().any(|address| regions.is_managed(address));
    Some(if is_managed { Fault::Managed } else { Fault::Ordinary })
}
