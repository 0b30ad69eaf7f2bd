//! Puts the hooks back into a process that the debugger has left.

use super::agent::ProcessField;
use super::gathering::ThreadGathering;
use super::remote_call::ProcessAccess;
use super::trigger::{MetTrigger, Trigger};
use super::watcher::{ProgramId, Watcher};
use crate::linux::Pid;
use crate::linux::ptrace::SeizeError;
use anyhow::{Context, Result};
use std::time::Duration;

pub fn rearm(watcher: &mut Watcher, id: ProgramId, pid: Pid) -> Result<()> {
    let program = watcher.programs.get_mut(&id).ok_or(SeizeError::Ended)?;
    let mut gathering = ThreadGathering::begin(MetTrigger::of_job(Trigger::Request, pid), false)?;
    while !gathering.advance(program, &mut watcher.executing) {
        std::thread::sleep(Duration::from_millis(1));
    }
    let mut others: Vec<_> = gathering.finish()?.to_park.into_iter().map(|thread| thread.tracee).collect();
    let mut process = ProcessAccess::through_stopped(pid, others.pop().ok_or(SeizeError::Ended)?)?;
    // The agent has not seen what the process did under the debugger.
    program.agent.set(&process.memory, ProcessField::HasThreads, 1)?;
    program.agent.set(&process.memory, ProcessField::MissesLaunches, 1)?;
    program.hooked(&process.memory)?.hooks.restore(&process.memory)?;
    let hooked_libraries = program.hook_new_libraries(&mut process, &mut watcher.search);
    let hooks = &program.hooked(&process.memory)?.hooks;
    for tracee in others.iter().chain([&*process.stopped()?]) {
        let registers = tracee.registers()?;
        if let Some(copy) = hooks.copy_of_overwritten(registers.pc()) {
            tracee.set_registers(&registers.with_pc(copy))?;
        }
    }
    hooked_libraries.context("cannot hook its new libraries")
}
