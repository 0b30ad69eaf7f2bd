//! Answers the agents of all processes that the program starts, until one of them meets the trigger.
//!
//! A thread is traced only from just before its `execve` until the new program has an agent.

use super::agent::{Answer, LineFilter, ProcessField, Question, Request, TargetCount};
use super::handled_crash::crash_under_handler;
use super::process::WrongTarget;
use super::program::WatchedProgram;
use super::remote_call::{ProcessAccess, interrupt, is_gone};
use super::search::TriggerSearch;
use super::seccomp::SeccompFilter;
use super::settings::ReachSettings;
use super::trigger::{MetTrigger, Trigger};
use crate::arch::registers::UserRegisters;
use crate::launchers::ProgramRole;
use crate::linux::memory::ProcessMemory;
use crate::linux::procfs::{self, DescriptorKind};
use crate::linux::ptrace::{RunningTracee, SeizeError, Tracee};
use crate::linux::signals::SignalNumber;
use crate::linux::wait::PtraceStop;
use crate::linux::whole_calls::gains_privileges;
use crate::linux::{Address, Pid, Tid};
use crate::platform::is_same_file;
use crate::sample::HeldThread;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The thread that has made the wanted call may never ask, as when a signal handler has made the next call on top of it.
const LONGEST_WAIT_FOR_WANTED_CALL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgramId(usize);

/// How far the run has come.
pub enum WatchState {
    /// No line has matched `--after-output` yet.
    AwaitingLine(LineFilter),
    Counting,
    /// The threads of this process that come to a trigger are left waiting, since they are about to be parked.
    Met(ProgramId, MetTrigger),
    /// A debugger has had a process, so calls and lines have been missed. Progress is still watched.
    Following {
        catches_failures: bool,
    },
    /// This process runs alone for `fast-continue`, and the debugger waits for it.
    FastRun(Pid),
    Over,
}

/// A process whose driver waits for a debugger.
pub struct StuckProcess {
    pub pid: Pid,
    memory: ProcessMemory,
}

pub struct Watcher<'s> {
    pub search: TriggerSearch<'s>,
    pub state: WatchState,
    pub programs: BTreeMap<ProgramId, WatchedProgram>,
    /// The threads that are traced because they are about to call `execve`.
    pub executing: BTreeMap<Tid, RunningTracee>,
    pub stuck: Vec<StuckProcess>,
    pub has_seen_wanted_rank: bool,
    /// The process that a debugger has. Nothing is a trigger meanwhile.
    pub debugged: Option<Pid>,
    /// Their progress cannot be seen.
    unwatched: Vec<Pid>,
    have_ended_programs_progressed: bool,
    is_disarmed: bool,
    launched: Pid,
    started_programs: usize,
    count_of_ended_programs: TargetCount,
    first_call_after_wanted: Option<Instant>,
}

impl StuckProcess {
    /// Returns whether the process was still there.
    pub fn kill(&self) -> bool {
        self.memory.is_alive() && SignalNumber::KILL.send_to_process(self.pid).is_ok()
    }
}

impl<'s> Watcher<'s> {
    pub fn new(settings: &'s ReachSettings, launched: Pid) -> Self {
        Self {
            search: TriggerSearch::new(settings),
            state: match &settings.after_output {
                Some(pattern) => WatchState::AwaitingLine(LineFilter::of(pattern)),
                None => WatchState::Counting,
            },
            programs: BTreeMap::new(),
            executing: BTreeMap::new(),
            stuck: Vec::new(),
            has_seen_wanted_rank: false,
            debugged: None,
            unwatched: Vec::new(),
            have_ended_programs_progressed: false,
            is_disarmed: false,
            launched,
            started_programs: 0,
            count_of_ended_programs: TargetCount::default(),
            first_call_after_wanted: None,
        }
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.state, WatchState::AwaitingLine(_) | WatchState::Counting)
    }

    pub fn is_following(&self) -> bool {
        !self.is_disarmed
    }

    fn catches_failures(&self, process: Pid) -> bool {
        self.is_searching()
            || matches!(self.state, WatchState::FastRun(running) if running == process)
            || (matches!(self.state, WatchState::Following { catches_failures: true }) && self.debugged.is_none())
    }

    /// Whether any process has written, launched or made a counted call since this was last asked.
    pub fn take_progress(&mut self) -> bool {
        let earlier = std::mem::take(&mut self.have_ended_programs_progressed);
        self.programs.values().fold(earlier, |any, program| program.mailbox.take_progress() || any)
    }

    pub fn has_unwatched_process(&mut self) -> bool {
        self.unwatched.retain(|pid| !procfs::has_ended(pid.main_thread()));
        !self.unwatched.is_empty() || self.programs.values().any(WatchedProgram::has_unseen_launches)
    }

    pub fn note_unwatched(&mut self, process: Pid) {
        if self.search.settings.stall.is_some() && !self.unwatched.contains(&process) {
            self.unwatched.push(process);
            self.search.notices.say("no stall is reported while a process runs whose progress cannot be seen".into());
        }
    }

    /// The program that this process runs, or that it was forked from.
    pub fn program_of(&self, process: Pid) -> Option<ProgramId> {
        let memory = ProcessMemory::open(process.main_thread()).ok()?;
        let fitting = self.programs.iter().filter(|(_, program)| program.agent.is_in(&memory));
        fitting.max_by_key(|(_, program)| program.pid == process).map(|(&id, _)| id)
    }

    /// Traces a thread that is about to run this file, unless that would cost the program its privileges.
    pub fn follow(&mut self, thread: Tid, file: &Path) -> Result<Answer, SeizeError> {
        if gains_privileges(file) {
            self.search.notices.not_watched(file, "it would not get its privileges");
            self.note_unwatched(Pid(thread.0));
            return Ok(Answer::No);
        }
        self.executing.insert(thread, RunningTracee::seize(thread)?);
        Ok(Answer::Yes)
    }

    /// Handles the stop of a followed thread. The only error is a [`WrongTarget`].
    pub fn on_stop(&mut self, tracee: Tracee) -> Result<()> {
        if tracee.last_stop() != PtraceStop::Executed {
            tracee.resume();
            return Ok(());
        }
        // A second thread takes the id of the main thread in `execve`.
        let pid = Pid(tracee.tid().0);
        self.executing.retain(|&thread, _| thread != pid.main_thread() && !procfs::has_ended(thread));
        match self.start_program(pid, tracee) {
            Err(error) if error.is::<WrongTarget>() => return Err(error),
            Err(error) if !is_gone(&error) => self.cannot_follow(pid, &error),
            _ => {}
        }
        Ok(())
    }

    fn start_program(&mut self, pid: Pid, tracee: Tracee) -> Result<()> {
        if !self.is_following() {
            return Ok(());
        }
        if !tracee.registers()?.is_64_bit() {
            self.note_unwatched(pid);
            return Ok(());
        }
        let mut process = ProcessAccess::through_stopped(pid, tracee)?;
        let started = WatchedProgram::start(&mut process, &mut self.search, pid == self.launched);
        if started.as_ref().is_err_and(|error| error.is::<WrongTarget>()) {
            // The program is still stopped, and must not begin its work.
            SignalNumber::KILL.send_to_process(pid)?;
        }
        let program = started?;
        self.has_seen_wanted_rank |= program.may_meet_trigger;
        match &self.state {
            WatchState::AwaitingLine(filter) if program.may_meet_trigger => program.mailbox.await_line(filter)?,
            WatchState::AwaitingLine(_) => {}
            _ => program.mailbox.start_counting(),
        }
        self.started_programs += 1;
        self.programs.insert(ProgramId(self.started_programs), program);
        Ok(())
    }

    pub fn cannot_follow(&mut self, pid: Pid, error: &anyhow::Error) {
        if self.is_following() {
            let file = procfs::executable(pid, pid.main_thread()).unwrap_or_else(|| format!("process {pid}").into());
            self.search.notices.cannot_follow(&file, error);
            self.note_unwatched(pid);
        }
    }

    pub fn forget_ended_programs(&mut self) {
        self.count_of_ended_programs = self.highest_count();
        let met = if let WatchState::Met(id, _) = self.state { Some(id) } else { None };
        for (_, ended) in self.programs.extract_if(.., |&id, program| Some(id) != met && !program.mailbox.is_in_use()) {
            self.have_ended_programs_progressed |= ended.mailbox.take_progress();
        }
    }

    pub fn highest_count(&self) -> TargetCount {
        let counts = self.programs.values().map(WatchedProgram::highest_count).chain([self.count_of_ended_programs]);
        counts.max_by_key(|count| (count.events, count.are_launches)).unwrap_or_default()
    }

    pub fn end_search(&mut self) {
        self.state = WatchState::Over;
        self.is_disarmed = true;
        self.programs.values().for_each(|program| program.mailbox.disarm());
    }

    /// For a trigger that no agent has asked about.
    pub fn begin_hand_over(&mut self, id: ProgramId, met: MetTrigger) {
        if self.is_searching() && self.search.settings.has_own_trigger() && matches!(met.trigger, Trigger::Request) {
            self.search.notices.search_ended_by_session();
        }
        self.state = WatchState::Met(id, met);
    }

    /// Ends the search for what a debugger's session makes dbgprof miss. A stall is still to be found, and a look at the job
    /// is no reason to miss a later crash.
    pub fn end_search_at(&mut self, trigger: &Trigger) {
        let catches_failures = matches!(trigger, Trigger::Stall | Trigger::Request);
        if self.is_disarmed || (!catches_failures && self.search.settings.stall.is_none()) {
            return self.end_search();
        }
        self.state = WatchState::Following { catches_failures };
        self.programs.values().for_each(|program| program.mailbox.start_counting());
    }

    pub fn answer_requests(&mut self) {
        let programs = self.programs.iter();
        let open =
            programs.flat_map(|(&id, program)| program.mailbox.open_requests().into_iter().map(move |it| (id, it)));
        for (id, request) in open.collect::<Vec<_>>() {
            let Some(pid) = procfs::identity(request.thread).map(|identity| identity.pid) else {
                self.programs[&id].mailbox.withdraw(&request);
                continue;
            };
            let answer = self.answer_to(id, pid, &request).unwrap_or_else(|error| {
                if !is_gone(&error) {
                    self.cannot_follow(pid, &error);
                }
                // The threads that have come after this one are waiting for it.
                if request.question == Question::LimitReached && !is_gone(&error) {
                    self.end_search();
                }
                // Without an answer that dbgprof stands for, the agent does what is safe for the program.
                let is_about_safety = matches!(request.question, Question::DeviceException | Question::MayFilterKill);
                Some(if is_about_safety { Answer::None } else { Answer::No })
            });
            if let Some(answer) = answer {
                self.programs[&id].mailbox.answer(&request, answer);
            }
        }
    }

    /// Returns `None` if the thread is to go on waiting.
    fn answer_to(&mut self, id: ProgramId, pid: Pid, request: &Request) -> Result<Option<Answer>> {
        let is_about_to_be_parked = matches!(&self.state, WatchState::Met(_, met) if met.process == pid);
        let is_fast_running = matches!(self.state, WatchState::FastRun(running) if running == pid);
        let process = || ProcessAccess::through(pid, request.thread);
        let [first, second, _] = request.values;
        let trigger = match request.question {
            Question::ExecutionFailed => {
                self.executing.remove(&request.thread).map(interrupt).transpose()?;
                return Ok(Some(Answer::Yes));
            }
            Question::DeviceException => {
                self.stuck.push(StuckProcess { pid, memory: process()?.memory });
                if self.catches_failures(pid) {
                    self.state = WatchState::Met(id, MetTrigger::new(Trigger::DeviceException, pid, request.thread));
                } else {
                    self.search.notices.later_device_exception(pid);
                }
                return Ok(Some(Answer::Yes));
            }
            Question::HeldAtLaunch => {
                let is_set =
                    |field| Ok::<_, std::io::Error>(self.programs[&id].agent.get(&process()?.memory, field)? != 0);
                let is_held = is_set(ProcessField::HasDeviceException)?
                    || is_set(ProcessField::IsPaused)?
                    || is_about_to_be_parked;
                return Ok((!is_held).then_some(Answer::No));
            }
            Question::MayFilterKill => {
                let may_kill =
                    first == 0 || SeccompFilter::read(&process()?.memory, Address(first))?.may_kill_for_own_calls();
                if may_kill && self.is_following() {
                    let file = procfs::executable(pid, request.thread).unwrap_or_default();
                    self.search.notices.not_watched(&file, "its seccomp filter could end it for a call of dbgprof's");
                    self.note_unwatched(pid);
                }
                return Ok(Some(may_kill.into()));
            }
            Question::LimitReached
            | Question::LineWritten
            | Question::Crashed
            | Question::AboutToFail
            | Question::BreakpointIsHit
                if is_about_to_be_parked =>
            {
                return Ok(None);
            }
            Question::AboutToExecute if !self.is_following() => return Ok(Some(Answer::No)),
            _ if !(self.is_following() || is_fast_running) || is_about_to_be_parked || self.debugged == Some(pid) => {
                return Ok(Some(Answer::No));
            }
            Question::LimitReached | Question::LineWritten if !self.is_searching() => return Ok(Some(Answer::No)),
            Question::BreakpointIsHit if !self.is_searching() && !is_fast_running => return Ok(Some(Answer::No)),
            Question::Crashed | Question::AboutToFail if !self.catches_failures(pid) => return Ok(Some(Answer::No)),

            Question::AboutToExecute => {
                let file = file_to_execute(&process()?, first as i32, Address(second))?;
                return Ok(Some(self.follow(request.thread, &file)?));
            }
            Question::NewLibraries => {
                let program = self.programs.get_mut(&id).context("the program has ended")?;
                program.hook_new_libraries(&mut process()?, &mut self.search)?;
                return Ok(Some(Answer::Yes));
            }
            Question::IsKernelCounted => {
                return Ok(Some(
                    self.programs[&id]
                        .is_kernel_counted(&mut process()?, &mut self.search, Address(first), Address(second))?
                        .into(),
                ));
            }
            Question::GraphIsUncounted => {
                self.search.notices.uncounted_graph();
                return Ok(Some(Answer::Yes));
            }
            Question::IsLineAwaited => return Ok(Some(self.stops_after_line(id, &process()?, request)?.into())),
            // It has come after the wanted call, and waits for the thread that made that call.
            Question::LimitReached if first > 0 => {
                let waited = self.first_call_after_wanted.get_or_insert_with(Instant::now).elapsed();
                ensure!(waited < LONGEST_WAIT_FOR_WANTED_CALL, "the thread that made the wanted call has not stopped");
                return Ok(None);
            }
            Question::LimitReached | Question::BreakpointIsHit => {
                self.programs[&id].counted_trigger(request, &process()?, self.search.settings.target.as_ref())?
            }
            Question::LineWritten => Trigger::Output,
            // The user has attached a debugger, which has shown the crash already.
            Question::Crashed | Question::AboutToFail if procfs::tracer_of(pid).is_some() => {
                return Ok(Some(Answer::No));
            }
            Question::AboutToFail if first == 0 && !self.is_in_crash_handler(id, &process()?, request)? => {
                return Ok(Some(Answer::No));
            }
            Question::AboutToFail => Trigger::Failure,
            Question::Crashed => Trigger::crash(SignalNumber(first as i32), second != 0),
        };
        self.state = WatchState::Met(id, MetTrigger::new(trigger, pid, request.thread));
        Ok(None)
    }

    fn is_in_crash_handler(&self, id: ProgramId, process: &ProcessAccess, request: &Request) -> Result<bool> {
        let (_, registers) =
            self.programs[&id].origin_of(request, &process.memory, &UserRegisters::from_bytes([0; _]))?;
        Ok(crash_under_handler(process.pid, HeldThread { tid: request.thread, registers }, &process.memory).is_some())
    }

    fn stops_after_line(&mut self, id: ProgramId, process: &ProcessAccess, request: &Request) -> Result<bool> {
        let [line, length, descriptor] = request.values;
        let settings = self.search.settings;
        let awaited = settings.after_output.as_ref().filter(|_| matches!(self.state, WatchState::AwaitingLine(_)));
        let Some(pattern) = awaited else { return Ok(false) };
        // A shell's `$(echo …)` is not output.
        let is_output =
            self.programs[&id].role == ProgramRole::Program || !is_inner_pipe(process.thread, descriptor as i32);
        if !is_output || !pattern.is_match(&process.memory.read(Address(line), length as usize)?) {
            return Ok(false);
        }
        self.state = WatchState::Counting;
        self.programs.values().for_each(|program| program.mailbox.start_counting());
        Ok(settings.target.is_none())
    }
}

/// `folder` and `path` are as for `execveat`.
fn file_to_execute(process: &ProcessAccess, folder: i32, path: Address) -> Result<PathBuf> {
    // The call fails by itself if the path cannot be read.
    let path =
        PathBuf::from(OsStr::from_bytes(&process.memory.string(path, libc::PATH_MAX as usize).unwrap_or_default()));
    let opened = PathBuf::from(format!("/proc/{}/fd/{folder}", process.thread));
    Ok(match () {
        () if folder == libc::AT_FDCWD || path.is_absolute() => procfs::path_as_seen_by(process.thread, &path),
        () if path.as_os_str().is_empty() => opened,
        () => opened.join(path),
    })
}

/// Whether the descriptor is a pipe to another process of the program.
fn is_inner_pipe(thread: Tid, descriptor: i32) -> bool {
    let stream = format!("/proc/{thread}/fd/{descriptor}");
    procfs::descriptor_kind(thread, descriptor) == Some(DescriptorKind::Pipe)
        && !["/proc/self/fd/1", "/proc/self/fd/2"].iter().any(|own| is_same_file(own, &stream))
}
