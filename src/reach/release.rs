//! Stops all threads of each traced process, takes the hooks out, and detaches. The process that has met the trigger is
//! parked first.

use super::memory::ProcessMemory;
use super::parking::{ParkedProcess, ThreadToPark};
use super::process::has_driver;
use super::remote_call::{StoppedThread, is_gone};
use super::roles::ProgramRole;
use super::terminal::leave_group;
use super::tree::{ThreadState, TracedProcess, TracedTree};
use super::trigger::{CRASH_SIGNALS, MetTrigger, Trigger};
use crate::arch::registers::UserRegisters;
use crate::cuda::driver::DEVICE_FILES;
use crate::linux::Pid;
use crate::linux::procfs::{self, ThreadProcFiles};
use crate::linux::signals::SignalNumber;
use crate::linux::tracing::{TraceEvent, TracedThread};
use anyhow::{Context, Result};
use std::path::Path;
use std::time::{Duration, Instant};

/// cuda-gdb's attach runs code of the driver in the program. That code takes locks and forks, and a library such as
/// OpenBLAS joins its threads at a fork. So on a GPU, only the threads that come to the hook within this time are parked.
const WAIT_FOR_THREADS_AT_THE_HOOK: Duration = Duration::from_millis(30);

pub struct TreeRelease {
    since: Instant,
    /// The process that has met the trigger uses a GPU, and the debugger can stop on it.
    pub debugs_gpu: bool,
    /// The debugger is to get the terminal.
    has_terminal: bool,
}

impl TreeRelease {
    pub fn begin(tree: &TracedTree, has_terminal: bool) -> Self {
        let has_gpu = tree.search.settings.debugs_kernels() && DEVICE_FILES.iter().any(|file| Path::new(file).exists());
        let debugs_gpu = has_gpu && tree.met.as_ref().is_some_and(|met| has_driver(met.process, met.thread));
        Self { since: Instant::now(), debugs_gpu, has_terminal }
    }

    /// Holds the thread if this is the stop that was asked for, and the thread can be left where it is.
    pub fn holds(&self, tree: &mut TracedTree, thread: TracedThread, event: TraceEvent) -> bool {
        let is_plain_stop = matches!(event, TraceEvent::Interrupted | TraceEvent::StoppedByJobControl);
        let Some(pid) = tree.process_of(thread).filter(|_| is_plain_stop) else { return false };
        let Some((process, registers)) = tree.processes.get_mut(&pid).zip(thread.registers().ok()) else {
            return false;
        };
        let must_go_on = has_pending_fault(pid, thread) || program_registers(process, registers).is_none();
        if event == TraceEvent::Interrupted && must_go_on {
            return false;
        }
        thread.hold();
        process.threads.insert(thread, ThreadState::Held { may_be_parked: !self.debugs_gpu });
        true
    }

    /// Asks the running threads to stop, and lets go of each process whose threads are all held. Returns the parked
    /// process when that is among them.
    pub fn advance(&self, tree: &mut TracedTree) -> Option<Result<ParkedProcess>> {
        if self.debugs_gpu && self.since.elapsed() < WAIT_FOR_THREADS_AT_THE_HOOK {
            return None;
        }
        let is_held = |state: &ThreadState| matches!(state, ThreadState::Held { .. });
        let threads = tree.processes.values().flat_map(|process| &process.threads);
        threads.filter(|(_, state)| !is_held(state)).for_each(|(thread, _)| _ = thread.interrupt());

        let mut parked = None;
        for (pid, mut process) in tree.processes.extract_if(.., |_, process| process.threads.values().all(is_held)) {
            // A child of `vfork` has its parent's hooks, which must stay unless the debugger comes.
            let has_met = tree.met.as_ref().is_some_and(|met| met.process == pid);
            let removal = if process.shares_memory && !has_met { Ok(()) } else { remove_hooks(pid, &process) };
            if self.has_terminal && process.role == ProgramRole::JobLauncher {
                process.threads.keys().for_each(|&thread| keep_from_reading_terminal(pid, thread));
            }
            match tree.met.as_ref().filter(|met| met.process == pid) {
                Some(met) => parked = Some(removal.and_then(|()| self.park(met, &mut process))),
                None => {
                    if let Some(error) = removal.err().filter(|error| !is_gone(error)) {
                        tree.search.notices.say(format!("cannot take the patches out of process {pid}: {error:#}"));
                    }
                }
            }
            process.threads.keys().for_each(|thread| _ = thread.detach());
        }
        if tree.processes.is_empty() {
            tree.detach_unclaimed();
        }
        parked
    }

    fn park(&self, met: &MetTrigger, process: &mut TracedProcess) -> Result<ParkedProcess> {
        // After a device exception the driver itself keeps the program waiting.
        let parks_threads = !matches!(met.trigger, Trigger::DeviceException);
        let parkable = process
            .threads
            .iter()
            .filter(|(_, state)| parks_threads && **state == ThreadState::Held { may_be_parked: true });
        let mut threads = Vec::new();
        for (&thread, _) in parkable {
            let stopped_with = thread.registers()?;
            let registers = program_registers(process, stopped_with).unwrap_or(stopped_with.for_resuming());
            threads.push(ThreadToPark {
                thread,
                registers,
                signal: met.trigger.withheld_signal().filter(|_| thread == met.thread),
            });
        }
        threads.sort_by_key(|parked| parked.thread != met.thread);
        let memory: ProcessMemory = process.memory.take().context("its memory cannot be read")?;
        let stopped = StoppedThread { process: met.process, thread: met.thread, memory: &memory };
        let (area, has_left_group) =
            (ParkedProcess::map(stopped, threads.len())?, self.has_terminal && leave_group(stopped));
        let mut parked = ParkedProcess::park(memory, area, &threads, process.rank)?;
        parked.has_left_group = has_left_group;
        if let (Trigger::Launch { earlier_work, .. }, Some(launching), true) =
            (&met.trigger, threads.first(), self.debugs_gpu)
        {
            parked.park_again_at_return(&launching.registers, earlier_work.is_some())?;
        }
        Ok(parked)
    }
}

/// The signal of a fault or a trap would end the process if it arrived after the detach.
fn has_pending_fault(pid: Pid, thread: TracedThread) -> bool {
    ThreadProcFiles::new(pid, thread.0).status().is_some_and(|status| {
        CRASH_SIGNALS
            .into_iter()
            .any(|signal| status.pending_for_thread.contains(signal) && !status.blocked.contains(signal))
    })
}

/// The registers with which a stopped thread goes on in the program's own code. `None` while it is counting.
fn program_registers(process: &TracedProcess, registers: UserRegisters) -> Option<UserRegisters> {
    let registers = registers.for_resuming();
    match process.hooked.as_ref().and_then(|hooked| hooked.hooks.with_trampoline_at(registers.pc())) {
        Some(hook) => hook.trampoline.origin_of(registers.pc()).map(|origin| registers.at(origin)),
        None => Some(registers),
    }
}

fn remove_hooks(pid: Pid, process: &TracedProcess) -> Result<()> {
    if let (Some(hooked), Some(memory), Some(thread)) =
        (&process.hooked, &process.memory, process.threads.keys().next())
    {
        hooked.hooks.remove(memory, &procfs::mapped_ranges(pid, thread.0))?;
    }
    Ok(())
}

/// `mpirun` reads the terminal for rank 0, and would be stopped for that while the debugger has it. With the signal blocked,
/// the read fails instead.
fn keep_from_reading_terminal(pid: Pid, thread: TracedThread) {
    let status = ThreadProcFiles::new(pid, thread.0).status();
    let _ = status.map(|status| thread.set_signal_mask(status.blocked.with(SignalNumber::BACKGROUND_READ)));
}
