//! Takes the place of `borrow` and `page_faults` on Arm. A borrow needs the signal frames of x86-64, and no register there shows
//! that an instruction is in a page fault. The report says that both are missing.

use super::stop_result::ThreadStopResult;
use super::thread::SampledThread;
use crate::arch::registers::UserRegisters;
use crate::linux::perf_event::PerfSample;
use crate::linux::ptrace::SeizeError;
use crate::recording::PageFaultKind;
use crate::sample::output::SamplerSharedState;
use std::sync::Arc;

pub enum BorrowableTracer {}

impl BorrowableTracer {
    pub fn of(_thread: Arc<SampledThread>) -> Option<Arc<Self>> {
        None
    }
}

pub fn capture_by_borrow(
    _thread: &SampledThread,
    tracer: &BorrowableTracer,
    _output: &SamplerSharedState,
) -> Result<ThreadStopResult, SeizeError> {
    match *tracer {}
}

pub fn fault_at_stop(
    _thread: &SampledThread,
    _registers: &UserRegisters,
    _faults_before: u64,
) -> Option<PageFaultKind> {
    None
}

pub fn fault_in_sample(_thread: &SampledThread, _sample: &PerfSample) -> Option<PageFaultKind> {
    None
}
