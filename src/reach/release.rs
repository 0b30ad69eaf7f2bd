//! Takes the hooks out of the process that has met the trigger, parks its threads, and detaches from them.

use super::agent::{Decision, ProcessField};
use super::gathering::GatheredThreads;
use super::module_sites::{FunctionPurpose, HookPurpose};
use super::parking::ParkedProcess;
use super::program::WatchedProgram;
use super::remote_call::ProcessAccess;
use super::terminal::leave_group;
use super::trigger::Trigger;
use crate::linux::ptrace::SeizeError;
use anyhow::Result;

/// With `has_terminal`, the debugger is to get the terminal.
pub fn park_and_release(
    threads: GatheredThreads,
    program: &WatchedProgram,
    has_terminal: bool,
) -> Result<ParkedProcess> {
    let GatheredThreads { met, debugs_gpu, mut to_park, mut only_held } = threads;
    let has_met = |tid| tid == met.thread;
    let (caller, first) = match only_held.iter().position(|tracee| has_met(tracee.tid())) {
        Some(index) => (only_held.swap_remove(index), None),
        None if to_park.first().is_some_and(|first| has_met(first.tracee.tid())) => {
            let first = to_park.remove(0);
            (first.tracee, Some(first.registers))
        }
        None => return Err(SeizeError::Ended.into()),
    };
    let mut process = ProcessAccess::through_stopped(met.process, caller)?;
    remove_hooks(&process, program)?;
    let has_left_group = has_terminal && leave_group(&mut process);
    let first = first.map(|registers| (registers, met.trigger.withheld_signal()));
    let mut parked = ParkedProcess::park(&mut process, first, &to_park, program.agent.finisher())?;
    parked.has_left_group = has_left_group;
    if let (Trigger::Launch { earlier_work, decision, .. }, Some((launching, _)), true) =
        (&met.trigger, first, debugs_gpu)
    {
        match (decision, earlier_work) {
            (Decision::Traps, _) => {}
            (Decision::IfReached | Decision::ByDebugger, Some(stream)) => {
                parked.await_kernel_at_return(&launching, stream)?
            }
            _ => parked.park_again_at_return(&launching, earlier_work.is_some())?,
        }
    }
    Ok(parked)
}

/// The agent must go on hiding its signal stacks and actions, and must still see a driver that has been told to wait begin to do so.
fn remove_hooks(process: &ProcessAccess, program: &WatchedProgram) -> Result<()> {
    let driver_may_wait = program.agent.get(&process.memory, ProcessField::IsDriverToldToWait)? != 0;
    let hides_quit_key = program.agent.get(&process.memory, ProcessField::HidesQuitKey)? != 0;
    let stays = |purpose: &HookPurpose| match purpose {
        HookPurpose::Function(FunctionPurpose::Write(_)) => driver_may_wait,
        HookPurpose::Function(_) | HookPurpose::Place(_) => false,
        HookPurpose::SystemCall(call) => match call.map(|call| call.number()) {
            Some(libc::SYS_sigaltstack | libc::SYS_rt_sigaction) => true,
            Some(libc::SYS_execve | libc::SYS_execveat) => hides_quit_key,
            Some(libc::SYS_write) | None => driver_may_wait,
            Some(_) => false,
        },
    };
    Ok(program.hooked(&process.memory)?.hooks.remove(&process.memory, stays)?)
}
