//! The stack of a running thread that a debugger traces.
//!
//! A thread has one tracer, and only the tracer can read its registers. So dbgprof stops the debugger while it idles,
//! sends the thread a signal that it ignores, and has the debugger's thread make the ptrace calls that read the
//! registers and drop the signal. The debugger wakes to find no event. docs/sampling.md gives the rules that make this
//! safe; each is named where it is kept.

mod arrival;
mod drain;
mod history;
mod loan;
mod standby;
mod vetting;

pub use history::History;
pub use loan::Lender;
pub use vetting::awaits_signal;

use super::faults::fault_at;
use super::log::Log;
use super::snapshot::Snapshot;
use super::stoppers::{Caught, is_running_stack, time_held};
use super::subject::Subject;
use super::traps::is_in_displaced_step;
use crate::recording::SamplingObstacle;
use crate::sys::Pid;
use crate::sys::injection::InjectedSyscall;
use crate::sys::ptrace::TraceeError;
use crate::sys::signals::SignalNumber;
use arrival::{Arrival, await_signal};
use loan::{Loan, Slot};
use std::sync::atomic::Ordering;
use std::time::Instant;
use vetting::Verdict;

/// Ignored by default and passed on silently by debuggers. cuda-gdb uses SIGURG and SIGTRAP itself.
const SIGNAL: SignalNumber = SignalNumber::WINCH;

pub fn catch(subject: &Subject, lender: &Lender, log: &Log) -> Result<Caught, TraceeError> {
    let Some(mut loan) = lender.lend()? else { return Ok(Caught::default()) };
    standby::prepare(&loan, subject)?;
    let proof = match vetting::vet(subject, lender.thread.tid, || loan.stand_by())? {
        Verdict::Go(proof) => proof,
        Verdict::NotNow => return Ok(Caught::default()),
        Verdict::SignalInUse => {
            log.obstacle(SamplingObstacle::SignalInUse);
            return Ok(Caught::default());
        }
    };
    let mark = subject.mark_own_stop();
    let asked = Instant::now();
    if SIGNAL.send_to_thread(subject.space.pid, subject.tid).is_err() {
        return Ok(Caught::default());
    }
    match await_signal(subject, asked) {
        Arrival::Stopped => {}
        Arrival::Died => return Ok(Caught::default()),
        Arrival::Never => {
            subject.borrows.lock().shun();
            return Ok(leak(subject, log));
        }
    }
    let stopped = Instant::now();
    let Some(info) = loan.signal_info(subject.tid)? else { return Ok(leak(subject, log)) };
    if !is_ours(info) {
        let drained = drain::drain(&mut loan, subject, info)?;
        let held = time_held(asked, stopped, Instant::now());
        return Ok(Caught { held, ..if drained { Caught::default() } else { leak(subject, log) } });
    }
    loan.rescue = Slot::Home;
    let Some(registers) = loan.registers(subject.tid)? else { return Ok(Caught::default()) };
    // Rule 1: a thread that was starved on its way into a step can pass for one that runs.
    if is_in_displaced_step(subject, registers.for_unwinding().pc()) {
        loan.call(InjectedSyscall::Step(subject.tid))?;
        return Ok(Caught { held: time_held(asked, stopped, Instant::now()), ..Caught::default() });
    }
    if !proof.holds_at(subject, &registers) {
        return Ok(leak(subject, log));
    }
    if registers.needs_restart() {
        loan.call(InjectedSyscall::RestartSyscall(subject.tid))?;
    }
    subject.borrows.lock().note_own_stop(subject.files.status());
    let release = |mut loan: Loan| {
        let resumed = loan.call(InjectedSyscall::Resume(subject.tid, None)).map(|_| Instant::now());
        drop((mark, loan));
        resumed
    };
    let (stack, released) = if is_running_stack(&registers) {
        Snapshot::take(subject, registers.for_unwinding()).record(|| release(loan))
    } else {
        (None, release(loan))
    };
    Ok(Caught {
        stack,
        held: time_held(asked, stopped, released?),
        fault: fault_at(subject, &registers, proof.page_faults),
    })
}

fn is_ours(info: crate::sys::injection::SignalInfo) -> bool {
    info.signal == SIGNAL && info.was_sent_to_thread_by(Pid::own())
}

/// The debugger will see the signal and pass it on. That does no harm, but costs cuda-gdb a suspension of the GPU.
fn leak(subject: &Subject, log: &Log) -> Caught {
    log.leaked_signals.fetch_add(1, Ordering::Relaxed);
    let pause = subject.borrows.lock().note_leak();
    subject.budget.lock().rest_until(Instant::now() + pause);
    Caught::default()
}
