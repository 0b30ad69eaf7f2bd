//! Reads the stack of a running thread that has no tracer: dbgprof seizes the thread, interrupts it, and detaches.

use super::page_faults::fault_at_stop;
use super::snapshot::ThreadUnwindInput;
use super::stop_result::{ThreadStopResult, is_running_stack, time_held};
use super::thread::SampledThread;
use crate::linux::procfs::ProcStateLetter;
use crate::linux::ptrace::{SeizeError, Tracee};
use std::time::Instant;

pub fn capture_by_seize(thread: &SampledThread) -> Result<ThreadStopResult, SeizeError> {
    // A thread that has gone to sleep meanwhile would be woken for nothing.
    let Some(before) = thread.files.stat().filter(|stat| stat.state == ProcStateLetter::Running) else {
        return Ok(ThreadStopResult::default());
    };
    let own_stop = thread.own_stop_guard();
    let requested_at = Instant::now();
    let tracee = Tracee::stop(thread.tid)?;
    let stopped = Instant::now();
    let registers = tracee.registers()?;
    if let Some(resuming) = thread.registers_to_resume(tracee.tid(), &registers) {
        tracee.set_registers(&resuming)?;
    }
    thread.syscall_in(&registers);
    if tracee.tid() != thread.tid || !is_running_stack(&registers) {
        return Ok(ThreadStopResult {
            held: time_held(requested_at, stopped, Instant::now()),
            ..ThreadStopResult::default()
        });
    }
    let (stack, released) = ThreadUnwindInput::take(thread, registers.for_unwinding()).record(|| {
        drop((tracee, own_stop));
        Instant::now()
    });
    Ok(ThreadStopResult {
        stack,
        held: time_held(requested_at, stopped, released),
        fault: fault_at_stop(thread, &registers, before.page_faults),
    })
}
