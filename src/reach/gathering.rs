//! Stops all threads of the process that has met the trigger, each at a place in the program's own code.

use super::agent::{Answer, Question, Request};
use super::handled_crash::crash_under_handler;
use super::parking::ThreadToPark;
use super::program::WatchedProgram;
use super::trigger::{CRASH_SIGNALS, MetTrigger, Trigger};
use crate::arch::registers::UserRegisters;
use crate::linux::memory::ProcessMemory;
use crate::linux::procfs::{self, ProcStatus, ThreadProcFiles};
use crate::linux::ptrace::{RunningTracee, SeizeError, Tracee};
use crate::linux::wait::PtraceStop;
use crate::linux::whole_calls::{InterruptedCall, time_asleep};
use crate::linux::{Pid, Tid};
use crate::sample::HeldThread;
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// cuda-gdb's attach runs code of the driver in the program. That code takes locks and forks, and a library such as
/// OpenBLAS joins its threads at a fork. So on a GPU, only the threads that come to the hook within this time are parked,
/// and those whose system call the attach would interrupt.
const WAIT_FOR_THREADS_AT_THE_HOOK: Duration = Duration::from_millis(30);
/// A thread that is still doing dbgprof's work after this long is parked there.
const WAIT_FOR_THREADS_IN_THE_AGENT: Duration = Duration::from_secs(2);

/// A thread that hangs in the kernel never stops.
const WAIT_FOR_HUNG_THREADS: Duration = Duration::from_secs(10);

pub struct ThreadGathering {
    pub met: MetTrigger,
    /// The process uses a GPU, and the debugger can stop on it.
    pub debugs_gpu: bool,
    pub memory: ProcessMemory,
    /// An earlier attach has left a thread of the backend's, which the next one needs, and which looks like one of the program's.
    has_debug_backend: bool,
    since: Instant,
    seen: BTreeSet<Tid>,
    running: Vec<RunningThread>,
    to_park: Vec<ThreadToPark>,
    /// These threads run on while the debugger attaches.
    only_held: Vec<Tracee>,
    /// Why a thread could not be seized.
    refusal: Option<SeizeError>,
}

struct RunningThread {
    tracee: RunningTracee,
    /// For how long it had been asleep when it was interrupted.
    asleep: Duration,
    must_be_interrupted: bool,
}

/// All threads are stopped. Dropping the value lets them go on as they were.
pub struct GatheredThreads {
    pub met: MetTrigger,
    pub debugs_gpu: bool,
    /// The thread that has met the trigger is the first.
    pub to_park: Vec<ThreadToPark>,
    pub only_held: Vec<Tracee>,
}

impl GatheredThreads {
    pub fn look_for_handled_crash(&mut self) {
        let MetTrigger { trigger: Trigger::Crash { .. } | Trigger::Failure, process, thread, .. } = self.met else {
            return;
        };
        let held = self.held().into_iter().find(|held| held.tid == thread);
        self.met.handled =
            held.and_then(|held| crash_under_handler(process, held, &ProcessMemory::open(thread).ok()?)).map(Box::new);
    }

    /// Each thread with the registers at which it stands in the program.
    pub fn held(&self) -> Vec<HeldThread> {
        let parked =
            self.to_park.iter().map(|thread| HeldThread { tid: thread.tracee.tid(), registers: thread.registers });
        let held = |tracee: &Tracee| Some(HeldThread { tid: tracee.tid(), registers: tracee.registers().ok()? });
        parked.chain(self.only_held.iter().filter_map(held)).collect()
    }
}

impl ThreadGathering {
    pub fn begin(met: MetTrigger, debugs_gpu: bool) -> Result<Self> {
        Ok(Self {
            memory: ProcessMemory::open(met.thread)?,
            has_debug_backend: debugs_gpu
                && procfs::mappings(met.process, met.thread)
                    .iter()
                    .any(|mapping| mapping.path.to_string_lossy().contains("/libcudadebugger.")),
            met,
            debugs_gpu,
            since: Instant::now(),
            seen: BTreeSet::new(),
            running: Vec::new(),
            to_park: Vec::new(),
            only_held: Vec::new(),
            refusal: None,
        })
    }

    /// Returns whether all threads have stopped. `executing` are the threads that dbgprof traces already.
    pub fn advance(&mut self, program: &WatchedProgram, executing: &mut BTreeMap<Tid, RunningTracee>) -> bool {
        if self.met.trigger.is_of_whole_job() && self.since.elapsed() > WAIT_FOR_HUNG_THREADS {
            return true;
        }
        if self.debugs_gpu && self.since.elapsed() < WAIT_FOR_THREADS_AT_THE_HOOK {
            return false;
        }
        // A thread may have started another just before it stopped, so the list is read once more after the last stop.
        let were_all_stopped = self.running.is_empty();
        self.seize_new_threads(executing);
        if were_all_stopped && self.running.is_empty() {
            return true;
        }
        for thread in &mut self.running {
            if std::mem::take(&mut thread.must_be_interrupted) {
                // The poll below finds out if the thread has ended.
                let _ = thread.tracee.interrupt();
            }
        }
        for thread in std::mem::take(&mut self.running) {
            let still_running = match thread.tracee.poll() {
                Ok(None) => Some(thread),
                // An error means that the thread has been killed.
                Ok(Some(tracee)) => self.on_stop(program, tracee, thread).unwrap_or(None),
                Err(_) => None,
            };
            self.running.extend(still_running);
        }
        false
    }

    fn seize_new_threads(&mut self, executing: &mut BTreeMap<Tid, RunningTracee>) {
        let new: Vec<_> = procfs::threads_of(self.met.process).filter(|&tid| self.seen.insert(tid)).collect();
        for tid in new.into_iter().filter(|&tid| !procfs::has_ended(tid)) {
            let asleep = time_asleep(tid);
            let seized = executing.remove(&tid).map_or_else(|| RunningTracee::seize(tid), Ok);
            match seized.and_then(|tracee| tracee.interrupt().map(|()| tracee)) {
                Ok(tracee) => self.running.push(RunningThread { tracee, asleep, must_be_interrupted: false }),
                Err(error) if !procfs::has_ended(tid) => self.refusal = Some(error),
                Err(_) => {}
            }
        }
    }

    /// Keeps the thread, or returns it if it has to run on for now.
    fn on_stop(
        &mut self,
        program: &WatchedProgram,
        mut tracee: Tracee,
        thread: RunningThread,
    ) -> Result<Option<RunningThread>> {
        let (tid, registers) = (tracee.tid(), tracee.registers()?);
        let in_program = program.hooked(&self.memory)?.hooks.in_program(registers.pc());
        match tracee.last_stop() {
            PtraceStop::Executed => return Ok(None),
            PtraceStop::Signal(signal)
                if CRASH_SIGNALS.contains(&signal) && is_fatal(self.met.process, tid, signal) =>
            {
                // A fault comes again when the thread goes on, and the trigger keeps any other signal.
                tracee.withhold_signal();
                let registers = in_program.map_or(registers, |pc| registers.with_pc(pc)).for_resuming();
                self.to_park.push(ThreadToPark { tracee, registers, unfinished: None });
                return Ok(None);
            }
            PtraceStop::Signal(_) => {
                // The thread stops again before it leaves the kernel, so a call that the signal has interrupted is seen.
                thread.tracee.interrupt()?;
                tracee.resume();
                return Ok(Some(thread));
            }
            PtraceStop::Interrupt | PtraceStop::JobControl | PtraceStop::Syscall => {}
        }
        if let Some(request) = program.mailbox.open_requests().into_iter().find(|request| request.thread == tid) {
            match request.question {
                Question::LimitReached
                | Question::LineWritten
                | Question::AboutToFail
                | Question::HeldAtLaunch
                | Question::BreakpointIsHit => {
                    return self.take_out_of_agent(program, tracee, &request, &registers).map(|()| None);
                }
                Question::Crashed => {
                    // The agent raises the signal again, and the thread stops for that.
                    program.mailbox.answer(&request, Answer::Yes);
                    tracee.resume();
                    return Ok(Some(thread));
                }
                _ => {}
            }
        }

        let call = InterruptedCall::after_sleep(tid, &registers, thread.asleep);
        tracee.prepare(&call.clone().resumption(tid, &registers, || Some(program.agent.finisher())))?;
        let has_time = self.since.elapsed() < WAIT_FOR_THREADS_IN_THE_AGENT;
        let status = ThreadProcFiles::new(self.met.process, tid).status();
        let is_unsettled = in_program.is_none() || status.is_some_and(has_signal_to_handle);
        let must_go_on = (is_unsettled && has_time) || status.is_some_and(has_pending_fault);
        if must_go_on && tracee.last_stop() == PtraceStop::Interrupt {
            tracee.resume();
            return Ok(Some(RunningThread { asleep: Duration::ZERO, must_be_interrupted: true, ..thread }));
        }
        self.keep(tracee, in_program.map_or(registers, |pc| registers.with_pc(pc)), call)?;
        Ok(None)
    }

    fn take_out_of_agent(
        &mut self,
        program: &WatchedProgram,
        tracee: Tracee,
        request: &Request,
        in_agent: &UserRegisters,
    ) -> Result<()> {
        let (_, registers) = program.origin_of(request, &self.memory, in_agent)?;
        tracee.set_registers(&registers)?;
        tracee.set_signal_mask(request.signal_mask)?;
        program.mailbox.withdraw(request);
        self.to_park.push(ThreadToPark { tracee, registers, unfinished: None });
        Ok(())
    }

    /// `registers` are those of the stop, with the program counter in the program's own code.
    fn keep(&mut self, tracee: Tracee, registers: UserRegisters, call: InterruptedCall) -> Result<()> {
        let survives_attach = registers.is_restarted_unless_handled() || matches!(call, InterruptedCall::Undisturbed);
        // After a device exception the driver itself keeps the program waiting.
        if matches!(self.met.trigger, Trigger::DeviceException)
            || (self.debugs_gpu && (survives_attach || self.has_debug_backend))
        {
            // The patches are about to be taken out, and the thread may be between two instructions of one.
            if matches!(call, InterruptedCall::Undisturbed) {
                tracee.set_registers(&registers)?;
            }
            self.only_held.push(tracee);
            return Ok(());
        }
        let (registers, unfinished) = match call {
            InterruptedCall::Unfinished(call) => (registers, Some(call)),
            InterruptedCall::Repeatable => (registers.restarted().for_resuming(), None),
            InterruptedCall::Undisturbed | InterruptedCall::CutForGood => (registers.for_resuming(), None),
        };
        self.to_park.push(ThreadToPark { tracee, registers, unfinished });
        Ok(())
    }

    pub fn finish(mut self) -> Result<GatheredThreads> {
        if let Some(error) = self.refusal {
            return Err(error).context("it cannot be traced, as when another debugger has it");
        }
        ensure!(self.running.is_empty(), "one of its threads hangs in the kernel, and cannot be stopped");
        self.to_park.sort_by_key(|parked| parked.tracee.tid() != self.met.thread);
        Ok(GatheredThreads {
            met: self.met,
            debugs_gpu: self.debugs_gpu,
            to_park: self.to_park,
            only_held: self.only_held,
        })
    }
}

fn is_fatal(pid: Pid, tid: Tid, signal: crate::linux::signals::SignalNumber) -> bool {
    ThreadProcFiles::new(pid, tid).status().is_some_and(|status| !status.caught.contains(signal))
}

/// The signal of a fault or a trap would end the process if it arrived after the detach.
fn has_pending_fault(status: ProcStatus) -> bool {
    CRASH_SIGNALS
        .into_iter()
        .any(|signal| status.pending_for_thread.contains(signal) && !status.blocked.contains(signal))
}

/// The handler must run now, while it still ends the thread's call. A write that has just broken its pipe would
/// otherwise be continued, and raise a second SIGPIPE.
fn has_signal_to_handle(status: ProcStatus) -> bool {
    !status.pending_for_thread.shared_with(status.caught).is_within(status.blocked)
}
