//! Puts the hooks back into a process that the debugger has left.

use super::agent::ProcessField;
use super::fast_continue::CarriedBreakpoints;
use super::gathering::ThreadGathering;
use super::remote_call::ProcessAccess;
use super::trigger::{MetTrigger, Trigger};
use super::watcher::{ProgramId, Watcher};
use crate::linux::Pid;
use crate::linux::ptrace::SeizeError;
use anyhow::{Context, Result};
use std::time::Duration;

/// Breakpoints that are `carried` take the place of the target of `--at`.
pub fn rearm(watcher: &mut Watcher, id: ProgramId, pid: Pid, carried: Option<&CarriedBreakpoints>) -> Result<()> {
    let program = watcher.programs.get_mut(&id).ok_or(SeizeError::Ended)?;
    let mut gathering = ThreadGathering::begin(MetTrigger::of_job(Trigger::Request, pid), false)?;
    while !gathering.advance(program, &mut watcher.executing) {
        std::thread::sleep(Duration::from_millis(1));
    }
    let mut others: Vec<_> = gathering.finish()?.to_park.into_iter().map(|thread| thread.tracee).collect();
    let mut process = ProcessAccess::through_stopped(pid, others.pop().ok_or(SeizeError::Ended)?)?;
    // The agent has not seen what the process did under the debugger.
    for field in [ProcessField::HasThreads, ProcessField::MissesLaunches, ProcessField::MustResume] {
        program.agent.set(&process.memory, field, 1)?;
    }
    let hooked = program.own_entry(&process.memory)?;
    if let Some(carried) = carried {
        hooked.carry(&process, &carried.in_kernels)?;
    }
    hooked.hooks.restore(&process.memory, |_| true)?;
    let hooked_libraries =
        program.hook_new_libraries(&mut process, &mut watcher.search).context("cannot hook its new libraries");
    let hooked = program.own_entry(&process.memory)?;
    let patched = carried.map_or(Ok(()), |carried| carried.patch(&mut hooked.hooks, &mut process));
    for tracee in others.iter().chain([&*process.stopped()?]) {
        let registers = tracee.registers()?;
        if let Some(copy) = hooked.hooks.copy_of_overwritten(registers.pc()) {
            tracee.set_registers(&registers.with_pc(copy))?;
        }
    }
    hooked_libraries.and(patched)
}
