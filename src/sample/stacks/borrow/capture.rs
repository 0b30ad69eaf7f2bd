//! The steps of one borrow, from stopping the debugger to resuming the sampled thread.

use super::injector::SyscallInjector;
use super::recovery::write_recovery_frames;
use super::signal_decision::{SendSignalDecision, decide_on_signal};
use super::stop_handling::{BorrowNoStackReason, handle_stop};
use super::stop_wait::{StopWaitOutcome, await_signal};
use super::tracer::{BorrowableTracer, BorrowedTracer};
use crate::arch::injection::InjectedSyscall;
use crate::linux::ptrace::SeizeError;
use crate::recording::SamplingObstacle;
use crate::sample::output::SamplerSharedState;
use crate::sample::stacks::page_faults::fault_at_stop;
use crate::sample::stacks::sampling_signal::SAMPLING_SIGNAL;
use crate::sample::stacks::snapshot::ThreadUnwindInput;
use crate::sample::stacks::stop_result::{ThreadStopResult, is_running_stack, time_held};
use crate::sample::stacks::thread::SampledThread;
use std::sync::atomic::Ordering;
use std::time::Instant;

pub fn capture_by_borrow(
    thread: &SampledThread,
    borrowable: &BorrowableTracer,
    output: &SamplerSharedState,
) -> Result<ThreadStopResult, SeizeError> {
    let Some(mut tracer) = borrowable.try_borrow()? else { return Ok(ThreadStopResult::default()) };
    write_recovery_frames(&tracer, thread)?;
    let evidence = match decide_on_signal(thread, borrowable.thread.tid, || tracer.arm_recovery())? {
        SendSignalDecision::Send(evidence) => evidence,
        SendSignalDecision::NotNow => return Ok(ThreadStopResult::default()),
        SendSignalDecision::SignalInUse => {
            output.note_obstacle(SamplingObstacle::SignalInUse);
            return Ok(ThreadStopResult::default());
        }
    };
    let own_stop = thread.own_stop_guard();
    let requested_at = Instant::now();
    if SAMPLING_SIGNAL.send_to_thread(thread.address_space.pid, thread.tid).is_err() {
        return Ok(ThreadStopResult::default());
    }
    match await_signal(thread, requested_at) {
        StopWaitOutcome::Stopped => {}
        StopWaitOutcome::Died => return Ok(ThreadStopResult::default()),
        StopWaitOutcome::GaveUp => {
            thread.borrow_history.lock().mark_signal_in_use();
            return Ok(note_leaked_signal(thread, output));
        }
    }
    let stopped = Instant::now();
    let registers = match handle_stop(&mut tracer, thread, &evidence)? {
        Ok(registers) => registers,
        Err(reason) => {
            let held = time_held(requested_at, stopped, Instant::now());
            return Ok(match reason {
                BorrowNoStackReason::Drained | BorrowNoStackReason::DisplacedStep => {
                    ThreadStopResult { held, ..Default::default() }
                }
                BorrowNoStackReason::DrainFailed => ThreadStopResult { held, ..note_leaked_signal(thread, output) },
                BorrowNoStackReason::LeftToDebugger => note_leaked_signal(thread, output),
                BorrowNoStackReason::ThreadKilled => ThreadStopResult::default(),
            });
        }
    };
    thread.borrow_history.lock().note_own_stop(thread.files.status());
    let release = |mut tracer: BorrowedTracer| {
        let resumed = tracer.call(InjectedSyscall::Resume(thread.tid, None)).map(|_| Instant::now());
        drop((own_stop, tracer));
        resumed
    };
    let (stack, released) = if is_running_stack(&registers) {
        ThreadUnwindInput::take(thread, registers.for_unwinding()).record(|| release(tracer))
    } else {
        (None, release(tracer))
    };
    Ok(ThreadStopResult {
        stack,
        held: time_held(requested_at, stopped, released?),
        fault: fault_at_stop(thread, &registers, evidence.page_faults),
    })
}

/// Counts a sampling signal that the debugger will see and pass on. That does no harm, but makes cuda-gdb suspend the
/// GPU.
fn note_leaked_signal(thread: &SampledThread, output: &SamplerSharedState) -> ThreadStopResult {
    output.leaked_signals.fetch_add(1, Ordering::Relaxed);
    let pause = thread.borrow_history.lock().note_leak();
    thread.stop_budget.lock().pause_until(Instant::now() + pause);
    ThreadStopResult::default()
}
