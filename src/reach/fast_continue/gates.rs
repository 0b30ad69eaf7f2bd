//! Holds a program that uses the CUDA driver at its launches and its breakpoints while the debugger detaches.
//!
//! cuda-gdb's detach lets the program run, and needs the driver's threads and locks. It also waits for a thread that has been moved
//! into a parking slot. So no thread is moved, and the hooks go in before the detach.

use super::carried::CarriedBreakpoints;
use crate::arch::registers::UserRegisters;
use crate::linux::Pid;
use crate::reach::agent::ProcessField;
use crate::reach::module_sites::HookPurpose;
use crate::reach::process::HookedProcess;
use crate::reach::remote_call::ProcessAccess;
use anyhow::{Result, ensure};

/// The debugger has stopped all `threads`. Those among them that are `seen` have been stopped by the breakpoint at which they stand.
pub fn close_gates(
    hooked: &mut HookedProcess,
    pid: Pid,
    carried: &CarriedBreakpoints,
    threads: &[UserRegisters],
    seen: &[UserRegisters],
) -> Result<()> {
    let (mut process, agent) = (ProcessAccess::through(pid, pid.main_thread())?, hooked.hooks.agent);
    hooked.carry(&process, &carried.in_kernels)?;
    agent.set(&process.memory, ProcessField::IsPaused, 1)?;
    let mut patch = || {
        hooked.hooks.restore(&process.memory, HookPurpose::is_launch)?;
        carried.patch(&mut hooked.hooks, &mut process)?;
        let is_inside_patch = |thread: &UserRegisters| hooked.hooks.copy_of_overwritten(thread.pc()).is_some();
        ensure!(!threads.iter().any(is_inside_patch), "a thread stands where a jump would go");
        let skipped = seen.iter().find(|thread| hooked.hooks.past_places_at(thread.pc()).is_some());
        Ok(agent.set(&process.memory, ProcessField::SkippedStack, skipped.map_or(0, |thread| thread.sp().0))?)
    };
    patch().inspect_err(|_| {
        let stays = |purpose: &HookPurpose| !purpose.is_launch() && !matches!(purpose, HookPurpose::Place(_));
        // This fails only if the process has ended.
        let _ = hooked.hooks.remove(&process.memory, stays);
        hooked.hooks.forget_target();
    })
}
