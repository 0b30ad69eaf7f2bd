//! The stack of a running thread that has no tracer: seize it, interrupt it, and let it go again.

use super::snapshot::Snapshot;
use super::stoppers::Caught;
use super::subject::Subject;
use crate::sys::ptrace::{Lost, Tracee};
use std::time::Instant;

pub fn catch(subject: &Subject) -> Result<Caught, Lost> {
    let mark = subject.mark_own_stop();
    let asked = Instant::now();
    let tracee = Tracee::stop(subject.tid)?;
    let stopped = Instant::now();
    let registers = tracee.registers()?;
    if registers.needs_restart() {
        tracee.restart_syscall()?;
    }
    if tracee.tid() != subject.tid || !registers.is_64_bit() {
        return Ok(Caught::default());
    }
    let (stack, released) = Snapshot::take(subject, registers.for_unwinding()).record(|| {
        drop((tracee, mark));
        Instant::now()
    });
    Ok(Caught { stack, held: super::stoppers::time_held(asked, stopped, released) })
}
