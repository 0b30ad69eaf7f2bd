//! Stops all threads of each traced process, takes the hooks out, and detaches. The process that has met the trigger is
//! parked first.

use super::memory::ProcessMemory;
use super::parking::{ParkedProcess, ThreadToPark};
use super::remote_call::{StoppedThread, is_gone};
use super::tree::{ThreadState, TracedProcess, TracedTree};
use super::trigger::{CRASH_SIGNALS, MetTrigger, Trigger};
use crate::cuda::driver::{DEVICE_FILES, THREAD_NAME_PREFIX, is_driver_file};
use crate::sample::procfs::{self, MemoryMapping, ThreadProcFiles};
use crate::sys::registers::UserRegisters;
use crate::sys::tracing::{TraceEvent, TracedThread};
use crate::sys::{Address, Pid};
use anyhow::{Context, Result};
use std::path::Path;
use std::time::{Duration, Instant};

/// For this long, a thread that is in the driver is let run on, to be parked once it has returned.
const WAIT_FOR_DRIVER_CALLS: Duration = Duration::from_millis(30);
/// This many bytes of a thread's stack are searched for the driver's return addresses.
const SEARCHED_STACK: usize = 16 << 10;

pub struct TreeRelease {
    since: Instant,
    /// The code of the process that has met the trigger. It is empty unless the debugger is to attach to a GPU.
    mappings_with_driver: Vec<MemoryMapping>,
}

impl TreeRelease {
    pub fn begin(tree: &TracedTree) -> Self {
        let has_gpu = tree.search.settings.debugs_kernels() && DEVICE_FILES.iter().any(|file| Path::new(file).exists());
        let mappings = tree.met.as_ref().filter(|_| has_gpu).map(|met| procfs::mappings(met.process, met.thread.0));
        let mappings_with_driver = mappings.filter(|mappings| mappings.iter().any(is_driver)).unwrap_or_default();
        Self { since: Instant::now(), mappings_with_driver }
    }

    pub fn debugs_gpu(&self) -> bool {
        !self.mappings_with_driver.is_empty()
    }

    /// Holds the thread if this is the stop that was asked for, and the thread can be left where it is.
    pub fn holds(&self, tree: &mut TracedTree, thread: TracedThread, event: TraceEvent) -> bool {
        let is_plain_stop = matches!(event, TraceEvent::Interrupted | TraceEvent::StoppedByJobControl);
        let Some(pid) = tree.process_of(thread).filter(|_| is_plain_stop) else { return false };
        let is_parked = tree.met.as_ref().is_some_and(|met| met.process == pid);
        let Some((process, registers)) = tree.processes.get_mut(&pid).zip(thread.registers().ok()) else {
            return false;
        };
        let may_be_parked = is_parked && !self.is_needed_by_driver(pid, thread, process, &registers);
        let may_return =
            is_parked && !may_be_parked && !is_drivers_own(pid, thread) && self.since.elapsed() < WAIT_FOR_DRIVER_CALLS;
        if event == TraceEvent::Interrupted
            && (may_return || has_pending_fault(pid, thread) || program_registers(process, registers).is_none())
        {
            return false;
        }
        thread.hold();
        process.threads.insert(thread, ThreadState::Held { may_be_parked });
        true
    }

    /// cuda-gdb's attach runs code of the driver in the program, which needs the driver's threads, and the locks of the
    /// driver and of libc.
    fn is_needed_by_driver(
        &self,
        pid: Pid,
        thread: TracedThread,
        process: &TracedProcess,
        registers: &UserRegisters,
    ) -> bool {
        let Some(memory) = process.memory.as_ref().filter(|_| self.debugs_gpu()) else { return false };
        let ranges_of = |is_wanted: fn(&MemoryMapping) -> bool| -> Vec<_> {
            self.mappings_with_driver
                .iter()
                .filter(|mapping| is_wanted(mapping))
                .map(|mapping| mapping.range.clone())
                .collect()
        };
        let (driver, stack) = (ranges_of(is_driver), memory.read(registers.sp(), SEARCHED_STACK).unwrap_or_default());
        let mut addresses =
            stack.as_chunks().0.iter().map(|word| Address(u64::from_ne_bytes(*word))).chain([registers.pc()]);
        let runs_in_libc = registers.syscall().is_none()
            && ranges_of(MemoryMapping::is_libc).iter().any(|code| code.contains(&registers.pc()));
        runs_in_libc
            || is_drivers_own(pid, thread)
            || addresses.any(|address| driver.iter().any(|code| code.contains(&address)))
    }

    /// Asks the running threads to stop, and lets go of each process whose threads are all held. Returns the parked
    /// process when that is among them.
    pub fn advance(&self, tree: &mut TracedTree) -> Option<Result<ParkedProcess>> {
        let is_held = |state: &ThreadState| matches!(state, ThreadState::Held { .. });
        let threads = tree.processes.values().flat_map(|process| &process.threads);
        threads.filter(|(_, state)| !is_held(state)).for_each(|(thread, _)| _ = thread.interrupt());

        let mut parked = None;
        for (pid, mut process) in tree.processes.extract_if(.., |_, process| process.threads.values().all(is_held)) {
            let removal = remove_hooks(pid, &process);
            match tree.met.as_ref().filter(|met| met.process == pid) {
                Some(met) => parked = Some(removal.and_then(|()| park(met, &mut process))),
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
}

fn is_driver(mapping: &MemoryMapping) -> bool {
    mapping.path.file_name().is_some_and(|name| is_driver_file(&name.to_string_lossy()))
}

fn is_drivers_own(pid: Pid, thread: TracedThread) -> bool {
    thread.0 != pid.main_thread()
        && ThreadProcFiles::new(pid, thread.0).stat().is_some_and(|stat| stat.name.starts_with(THREAD_NAME_PREFIX))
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
    if let (Some(hooked), Some(memory), Some(thread), false) =
        (&process.hooked, &process.memory, process.threads.keys().next(), process.shares_memory)
    {
        hooked.hooks.remove(memory, &procfs::mapped_ranges(pid, thread.0))?;
    }
    Ok(())
}

fn park(met: &MetTrigger, process: &mut TracedProcess) -> Result<ParkedProcess> {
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
    let area =
        ParkedProcess::map(StoppedThread { process: met.process, thread: met.thread, memory: &memory }, threads.len())?;
    ParkedProcess::park(memory, area, &threads, process.rank)
}
