//! The stack of a running thread that has no tracer: seize it, interrupt it, and let it go again.

use super::faults::fault_at;
use super::procfs::Letter;
use super::snapshot::Snapshot;
use super::stoppers::{Caught, is_running_stack, time_held};
use super::subject::Subject;
use crate::sys::ptrace::{Tracee, TraceeError};
use std::time::Instant;

pub fn catch(subject: &Subject) -> Result<Caught, TraceeError> {
    // A thread that has gone to sleep meanwhile would be woken for nothing.
    let Some(before) = subject.files.stat().filter(|stat| stat.letter == Letter::Running) else {
        return Ok(Caught::default());
    };
    let mark = subject.mark_own_stop();
    let asked = Instant::now();
    let tracee = Tracee::stop(subject.tid)?;
    let stopped = Instant::now();
    let registers = tracee.registers()?;
    if registers.needs_restart() {
        tracee.restart_syscall()?;
    }
    subject.syscall_in(&registers);
    if tracee.tid() != subject.tid || !is_running_stack(&registers) {
        return Ok(Caught { held: time_held(asked, stopped, Instant::now()), ..Caught::default() });
    }
    let (stack, released) = Snapshot::take(subject, registers.for_unwinding()).record(|| {
        drop((tracee, mark));
        Instant::now()
    });
    Ok(Caught {
        stack,
        held: time_held(asked, stopped, released),
        fault: fault_at(subject, &registers, before.page_faults),
    })
}
