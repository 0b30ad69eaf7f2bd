//! Hides from stacks what the agent does to launch its probe kernel. `agent/c/probes.c` explains the probe.

use super::agent::{PlacedAgent, ProcessField};
use super::program::WatchedProgram;
use super::remote_call::ProcessAccess;
use crate::arch::patching::SavedRegisters;
use crate::linux::memory::ProcessMemory;
use crate::linux::{Address, Tid};
use crate::sample::HeldThread;
use anyhow::Result;

/// Gives a launch its own return address back. The launching thread must be stopped.
pub fn restore_return_address(agent: PlacedAgent, memory: &ProcessMemory) -> Result<()> {
    let slot = Address(agent.get(memory, ProcessField::ReplacedSlot)?);
    if slot.0 != 0 && memory.word(slot)? == agent.return_from_launch().0 {
        memory.set_word(slot, agent.get(memory, ProcessField::ReplacedReturnAddress)?)?;
        agent.set(memory, ProcessField::ReplacedSlot, 0)?;
    }
    Ok(())
}

/// The same for a process that is running.
pub fn restore_return_address_in(program: &WatchedProgram) -> Result<()> {
    let (agent, memory) = (program.agent, ProcessMemory::open(program.pid.main_thread())?);
    if !agent.is_in(&memory) || agent.get(&memory, ProcessField::ReplacedSlot)? == 0 {
        return Ok(());
    }
    let thread = agent.get(&memory, ProcessField::ProbingThread)?;
    let mut process = ProcessAccess::through_any(program.pid, Tid(thread as i32), agent.finisher())?;
    let is_in_launch = !agent.contains(process.stopped()?.registers()?.pc());
    if is_in_launch && agent.get(&memory, ProcessField::ProbingThread)? == thread {
        restore_return_address(agent, &memory)?;
    }
    Ok(())
}

/// Shows a thread that waits for the probe as if it were in the call that has led to the probe.
pub fn skip_probes_frames(program: &WatchedProgram, memory: &ProcessMemory, held: &mut [HeldThread]) -> Result<()> {
    let field = |field| program.agent.get(memory, field);
    let (at, thread) =
        (Address(field(ProcessField::ProbingRegisters)?), Tid(field(ProcessField::ProbingThread)? as i32));
    let Some(held) = held.iter_mut().find(|held| held.tid == thread && at.0 != 0) else { return Ok(()) };
    let (saved, hooks) = (SavedRegisters { at, words: memory.words(at)? }, &program.hooked(memory)?.hooks);
    let hook_at = |address| hooks.with_trampoline_at(address);
    if let Some(hook) = hook_at(saved.return_address()).or(hook_at(Address(field(ProcessField::LastLaunchHook)?))) {
        held.registers = saved.restored(&held.registers, &hook.trampoline, hook.place);
    }
    Ok(())
}
