//! Follows every thread and process that the program starts, until one of them meets the trigger.

use super::memory::ProcessMemory;
use super::notices::TargetCount;
use super::output_watch::{OutputLines, WrittenOutput};
use super::process::{AmbiguousName, HookedProcess, NotificationOutcome, TriggerSearch, has_driver};
use super::remote_call::{StoppedThread, is_gone};
use super::roles::ProgramRole;
use super::settings::ReachSettings;
use super::trigger::{CRASH_SIGNALS, MetTrigger, Trigger};
use crate::arch::patching::NOTIFYING_SIGNAL;
use crate::cuda::driver::is_waiting_message;
use crate::host::environment_of;
use crate::linux::Pid;
use crate::linux::procfs::{self, ThreadProcFiles};
use crate::linux::signals::SignalNumber;
use crate::linux::tracing::{TraceEvent, TracedThread};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    /// It stops at each system call until it has written its output.
    Writing,
    /// The same, for the rest of the message with which the driver waits for a debugger.
    EndingDriversMessage,
    /// It stays stopped until its process is released. `may_be_parked` is false if the debugger's attach needs it.
    Held {
        may_be_parked: bool,
    },
}

pub struct TracedProcess {
    pub threads: BTreeMap<TracedThread, ThreadState>,
    /// `None` for a process that dbgprof may not read.
    pub memory: Option<ProcessMemory>,
    pub hooked: Option<HookedProcess>,
    pub rank: Option<u32>,
    pub role: ProgramRole,
    /// After `vfork`, the hooks are the parent's.
    pub shares_memory: bool,
    lines: OutputLines,
}

/// What to do with a thread after its event.
enum Resumption {
    Run(Option<SignalNumber>),
    Hold,
    Meet(Trigger),
}

pub struct TracedTree<'s> {
    pub search: TriggerSearch<'s>,
    pub processes: BTreeMap<Pid, TracedProcess>,
    pub met: Option<MetTrigger>,
    pub highest_count: TargetCount,
    pub has_seen_wanted_rank: bool,
    launched: Pid,
    /// New threads whose first stop has come before the event of the thread that started them.
    unclaimed: BTreeSet<TracedThread>,
}

impl TracedProcess {
    fn new(pid: Pid) -> Self {
        let threads = [(TracedThread(pid.main_thread()), ThreadState::Running)].into();
        Self {
            threads,
            memory: ProcessMemory::open(pid).ok(),
            hooked: None,
            rank: None,
            role: ProgramRole::of(&procfs::executable(pid, pid.main_thread()).unwrap_or_default()),
            shares_memory: false,
            lines: OutputLines::default(),
        }
    }

    fn count(&self) -> Option<TargetCount> {
        self.hooked.as_ref()?.count(self.memory.as_ref()?)
    }
}

impl<'s> TracedTree<'s> {
    pub fn new(settings: &'s ReachSettings, launched: Pid) -> Self {
        let processes = [(launched, TracedProcess::new(launched))].into();
        Self {
            search: TriggerSearch::new(settings),
            processes,
            met: None,
            highest_count: TargetCount::default(),
            has_seen_wanted_rank: false,
            launched,
            unclaimed: BTreeSet::new(),
        }
    }

    pub fn process_of(&self, thread: TracedThread) -> Option<Pid> {
        self.processes.iter().find(|(_, process)| process.threads.contains_key(&thread)).map(|(&pid, _)| pid)
    }

    pub fn update_count(&mut self, only: Option<Pid>) {
        let processes = self.processes.iter().filter(|(pid, _)| only.is_none_or(|only| only == **pid));
        let counts = processes.filter_map(|(_, process)| process.count());
        self.highest_count = counts
            .chain([self.highest_count])
            .max_by_key(|count| (count.events, count.are_launches))
            .unwrap_or_default();
    }

    /// Handles an event, and resumes or holds its thread. The only error is an [`AmbiguousName`].
    pub fn handle(&mut self, thread: TracedThread, event: TraceEvent) -> Result<()> {
        // A thread that calls `execve` takes the id of the main thread, which may have ended.
        let by_id =
            Some(Pid(thread.0.0)).filter(|pid| event == TraceEvent::Executed && self.processes.contains_key(pid));
        let pid = by_id.or_else(|| self.process_of(thread));
        match (event, pid) {
            (TraceEvent::Ended(_) | TraceEvent::Exiting, _) => self.forget(thread, pid),
            (TraceEvent::ChildSuspended, _) => {}
            (_, None) => {
                thread.hold();
                self.unclaimed.insert(thread);
            }
            (TraceEvent::StoppedByJobControl, _) => _ = thread.stay_stopped(),
            (_, Some(pid)) => match self.react(pid, thread, event) {
                Ok(resumption) => self.resume(pid, thread, resumption),
                Err(error) if error.is::<AmbiguousName>() => return Err(error),
                Err(error) if is_gone(&error) => {}
                Err(error) => {
                    self.search
                        .notices
                        .say(format!("cannot follow process {pid}, so the trigger may be missed: {error:#}"));
                    self.resume(pid, thread, Resumption::Run(None));
                }
            },
        }
        Ok(())
    }

    fn forget(&mut self, thread: TracedThread, pid: Option<Pid>) {
        self.unclaimed.remove(&thread);
        if let Some(pid) = pid {
            self.update_count(Some(pid));
            self.processes.get_mut(&pid).and_then(|process| process.threads.remove(&thread));
            self.processes.retain(|_, process| !process.threads.is_empty());
        }
        let _ = thread.detach();
    }

    fn react(&mut self, pid: Pid, thread: TracedThread, event: TraceEvent) -> Result<Resumption> {
        match event {
            TraceEvent::Signal(signal) => return self.on_signal(pid, thread, signal),
            TraceEvent::Syscall => return self.on_system_call(pid, thread),
            TraceEvent::Started { is_vfork } => self.on_start(pid, thread.started()?, is_vfork)?,
            TraceEvent::Executed => self.on_execution(pid, thread)?,
            _ => {}
        }
        Ok(Resumption::Run(None))
    }

    fn resume(&mut self, pid: Pid, thread: TracedThread, resumption: Resumption) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        match resumption {
            Resumption::Run(signal) => {
                let sees_all_calls =
                    self.search.awaits_output && process.hooked.as_ref().is_some_and(|hooked| hooked.writes_directly);
                let stops_at_calls = sees_all_calls
                    || matches!(
                        process.threads.get(&thread),
                        Some(ThreadState::Writing | ThreadState::EndingDriversMessage)
                    );
                let _ = if stops_at_calls { thread.resume_until_syscall(signal) } else { thread.resume(signal) };
                return;
            }
            Resumption::Meet(trigger) => _ = self.met.get_or_insert(MetTrigger { trigger, process: pid, thread }),
            Resumption::Hold => {}
        }
        thread.hold();
        process.threads.insert(thread, ThreadState::Held { may_be_parked: true });
    }

    fn on_start(&mut self, parent: Pid, new: TracedThread, is_vfork: bool) -> Result<()> {
        let Some((identity, process)) = procfs::identity(new.0).zip(self.processes.get_mut(&parent)) else {
            return Ok(());
        };
        if identity.pid == parent {
            process.threads.insert(new, ThreadState::Running);
            if let (Some(hooked), Some(memory)) = (&mut process.hooked, &process.memory) {
                hooked.hooks.count_atomically(memory)?;
            }
        } else {
            let (hooked, rank) = (process.hooked.clone(), process.rank);
            self.processes.insert(
                identity.pid,
                TracedProcess { hooked, rank, shares_memory: is_vfork, ..TracedProcess::new(identity.pid) },
            );
        }
        if self.unclaimed.remove(&new) {
            self.resume(identity.pid, new, Resumption::Run(None));
        }
        Ok(())
    }

    fn on_execution(&mut self, pid: Pid, thread: TracedThread) -> Result<()> {
        let rank = environment_of(pid, thread.0).rank;
        self.processes.insert(pid, TracedProcess { rank, ..TracedProcess::new(pid) });
        let (settings, may_meet) = (self.search.settings, self.may_meet(pid));
        self.has_seen_wanted_rank |= may_meet;
        let needs_hooks = settings.target.is_some() || self.search.awaits_output || settings.debugs_kernels();
        let Some(TracedProcess { memory: Some(memory), hooked, role, .. }) = self.processes.get_mut(&pid) else {
            return Ok(());
        };
        if needs_hooks && may_meet && self.met.is_none() && thread.registers()?.is_64_bit() {
            let stopped = StoppedThread { process: pid, thread, memory };
            *hooked = Some(HookedProcess::new(
                stopped,
                &mut self.search,
                *role == ProgramRole::Program,
                pid == self.launched,
            )?);
        }
        Ok(())
    }

    fn may_meet(&self, pid: Pid) -> bool {
        self.search
            .settings
            .rank
            .is_none_or(|wanted| self.processes.get(&pid).is_some_and(|process| process.rank == Some(wanted)))
    }

    fn on_signal(&mut self, pid: Pid, thread: TracedThread, signal: SignalNumber) -> Result<Resumption> {
        let passed_on = Ok(Resumption::Run(Some(signal)));
        if signal != NOTIFYING_SIGNAL && !CRASH_SIGNALS.contains(&signal) {
            return passed_on;
        }
        let (registers, info, may_meet) = (thread.registers()?, thread.signal_info()?, self.may_meet(pid));
        let Some(TracedProcess { memory: Some(memory), hooked, threads, .. }) = self.processes.get_mut(&pid) else {
            return passed_on;
        };
        if let Some(hooked) = hooked {
            if let Some(hook) = hooked
                .hooks
                .with_trap_before(registers.pc())
                .filter(|_| signal == SignalNumber::TRAP && info.is_from_cpu())
            {
                thread.set_registers(&registers.at(hook.trampoline.code.start))?;
                return Ok(Resumption::Run(None));
            }
            let hook = hooked
                .hooks
                .with_trampoline_at(registers.pc())
                .filter(|hook| hook.trampoline.notifies_at == registers.pc());
            if let Some(hook) = hook.filter(|_| signal == NOTIFYING_SIGNAL && info.was_sent_to_thread()).cloned() {
                return Ok(
                    match hooked.answer(
                        StoppedThread { process: pid, thread, memory },
                        &mut self.search,
                        &hook,
                        registers,
                    )? {
                        NotificationOutcome::GoesOn => Resumption::Run(None),
                        NotificationOutcome::Writes => {
                            threads.insert(thread, ThreadState::Writing);
                            Resumption::Run(None)
                        }
                        NotificationOutcome::Overshot => Resumption::Hold,
                        NotificationOutcome::Met(trigger) => Resumption::Meet(trigger),
                    },
                );
            }
        }
        let is_handled =
            ThreadProcFiles::new(pid, thread.0).status().is_none_or(|status| status.caught.contains(signal));
        let is_elsewhere = self.met.as_ref().is_some_and(|met| met.process != pid);
        if signal == NOTIFYING_SIGNAL || is_handled || is_elsewhere || !may_meet || !registers.is_64_bit() {
            return passed_on;
        }
        let repeats = info.is_from_cpu() && ![SignalNumber::TRAP, SignalNumber::BAD_SYSTEM_CALL].contains(&signal);
        Ok(Resumption::Meet(Trigger::Crash { signal, repeats }))
    }

    fn on_system_call(&mut self, pid: Pid, thread: TracedThread) -> Result<Resumption> {
        let goes_on = Ok(Resumption::Run(None));
        let Some(TracedProcess { memory: Some(memory), threads, lines, role, .. }) = self.processes.get_mut(&pid)
        else {
            return goes_on;
        };
        let Some(output) = WrittenOutput::of(&thread.registers()?, memory) else { return goes_on };
        let had_message = threads.insert(thread, ThreadState::Running) == Some(ThreadState::EndingDriversMessage);
        let settings = self.search.settings;
        // A script may print an old log that has the message.
        let is_own = || has_driver(pid, thread) || String::from_utf8_lossy(&output.bytes).contains(&pid.to_string());
        if had_message || (settings.debugs_kernels() && is_waiting_message(&output.bytes) && is_own()) {
            if !had_message && output.is_piece_of_a_line() {
                threads.insert(thread, ThreadState::EndingDriversMessage);
                return goes_on;
            }
            return Ok(Resumption::Meet(Trigger::DeviceException));
        }
        let pattern = settings.after_output.as_ref().filter(|_| self.search.awaits_output);
        // A shell's `$(echo …)` is not output.
        let pattern = pattern.filter(|_| *role == ProgramRole::Program || !output.goes_to_inner_pipe(pid));
        if !pattern.is_some_and(|pattern| lines.finishes_line(&output, |line| pattern.is_match(line))) {
            return goes_on;
        }
        self.search.awaits_output = false;
        if settings.target.is_none() {
            return Ok(Resumption::Meet(Trigger::Output));
        }
        for process in self.processes.values_mut() {
            if let (Some(hooked), Some(memory)) = (&mut process.hooked, &process.memory) {
                // This fails only for a process that has ended.
                let _ = hooked.set_limits(memory, &self.search);
            }
        }
        goes_on
    }

    /// Lets go of the threads whose parent was killed before it could report them.
    pub fn detach_unclaimed(&mut self) {
        std::mem::take(&mut self.unclaimed).into_iter().for_each(|thread| _ = thread.detach());
    }
}
