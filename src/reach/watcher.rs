//! Answers the agents of all processes that the program starts, until one of them meets the trigger.
//!
//! A thread is traced only from just before its `execve` until the new program has an agent.

use super::agent::{Answer, LineFilter, Question, Request, TargetCount};
use super::process::AmbiguousName;
use super::program::WatchedProgram;
use super::remote_call::{ProcessAccess, interrupt, is_gone};
use super::roles::ProgramRole;
use super::search::TriggerSearch;
use super::seccomp::SeccompFilter;
use super::settings::ReachSettings;
use super::trigger::{MetTrigger, Trigger};
use crate::linux::memory::ProcessMemory;
use crate::linux::procfs::{self, DescriptorKind};
use crate::linux::ptrace::{RunningTracee, SeizeError, Tracee};
use crate::linux::signals::SignalNumber;
use crate::linux::wait::PtraceStop;
use crate::linux::whole_calls::gains_privileges;
use crate::linux::{Address, Pid, Tid};
use crate::platform::is_same_file;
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
            launched,
            started_programs: 0,
            count_of_ended_programs: TargetCount::default(),
            first_call_after_wanted: None,
        }
    }

    pub fn is_searching(&self) -> bool {
        matches!(self.state, WatchState::AwaitingLine(_) | WatchState::Counting)
    }

    /// Traces a thread that is about to run this file, unless that would cost the program its privileges.
    pub fn follow(&mut self, thread: Tid, file: &Path) -> Result<Answer, SeizeError> {
        if gains_privileges(file) {
            self.search.notices.not_watched(file, "it would not get its privileges");
            return Ok(Answer::No);
        }
        self.executing.insert(thread, RunningTracee::seize(thread)?);
        Ok(Answer::Yes)
    }

    /// Handles the stop of a followed thread. The only error is an [`AmbiguousName`].
    pub fn on_stop(&mut self, tracee: Tracee) -> Result<()> {
        if tracee.last_stop() != PtraceStop::Executed {
            tracee.resume();
            return Ok(());
        }
        // A second thread takes the id of the main thread in `execve`.
        let pid = Pid(tracee.tid().0);
        self.executing.retain(|&thread, _| thread != pid.main_thread() && !procfs::has_ended(thread));
        match self.start_program(pid, tracee) {
            Err(error) if error.is::<AmbiguousName>() => return Err(error),
            Err(error) if !is_gone(&error) => self.cannot_follow(pid, &error),
            _ => {}
        }
        Ok(())
    }

    fn start_program(&mut self, pid: Pid, tracee: Tracee) -> Result<()> {
        if !self.is_searching() || !tracee.registers()?.is_64_bit() {
            return Ok(());
        }
        let mut process = ProcessAccess::through_stopped(pid, tracee)?;
        let started = WatchedProgram::start(&mut process, &mut self.search, pid == self.launched);
        if started.as_ref().is_err_and(|error| error.is::<AmbiguousName>()) {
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

    fn cannot_follow(&mut self, pid: Pid, error: &anyhow::Error) {
        if self.is_searching() {
            let file = procfs::executable(pid, pid.main_thread()).unwrap_or_else(|| format!("process {pid}").into());
            self.search.notices.cannot_follow(&file, error);
        }
    }

    pub fn forget_ended_programs(&mut self) {
        self.count_of_ended_programs = self.highest_count();
        let met = if let WatchState::Met(id, _) = self.state { Some(id) } else { None };
        self.programs.retain(|&id, program| Some(id) == met || program.mailbox.is_in_use());
    }

    pub fn highest_count(&self) -> TargetCount {
        let counts = self.programs.values().map(WatchedProgram::highest_count).chain([self.count_of_ended_programs]);
        counts.max_by_key(|count| (count.events, count.are_launches)).unwrap_or_default()
    }

    pub fn end_search(&mut self) {
        self.state = WatchState::Over;
        self.programs.values().for_each(|program| program.mailbox.disarm());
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
        let process = || ProcessAccess::through(pid, request.thread);
        let [first, second, _] = request.values;
        let trigger = match request.question {
            Question::ExecutionFailed => {
                self.executing.remove(&request.thread).map(interrupt).transpose()?;
                return Ok(Some(Answer::Yes));
            }
            Question::DeviceException => {
                self.stuck.push(StuckProcess { pid, memory: process()?.memory });
                if self.is_searching() {
                    self.state = WatchState::Met(
                        id,
                        MetTrigger { trigger: Trigger::DeviceException, process: pid, thread: request.thread },
                    );
                } else {
                    self.search.notices.later_device_exception(pid);
                }
                return Ok(Some(Answer::Yes));
            }
            Question::MayFilterKill => {
                let may_kill =
                    first == 0 || SeccompFilter::read(&process()?.memory, Address(first))?.may_kill_for_own_calls();
                if may_kill && self.is_searching() {
                    let file = procfs::executable(pid, request.thread).unwrap_or_default();
                    self.search.notices.not_watched(&file, "its seccomp filter could end it for a call of dbgprof's");
                }
                return Ok(Some(may_kill.into()));
            }
            Question::LimitReached | Question::LineWritten | Question::Crashed if is_about_to_be_parked => {
                return Ok(None);
            }
            _ if !self.is_searching() => return Ok(Some(Answer::No)),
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
                    self.programs[&id].is_kernel_counted(&process()?, &mut self.search, Address(first))?.into(),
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
            Question::LimitReached => self.programs[&id].counted_trigger(request, &process()?)?,
            Question::LineWritten => Trigger::Output,
            // The user has attached a debugger, which has shown the crash already.
            Question::Crashed if procfs::tracer_of(pid).is_some() => return Ok(Some(Answer::No)),
            Question::Crashed => Trigger::crash(SignalNumber(first as i32), second != 0),
        };
        self.state = WatchState::Met(id, MetTrigger { trigger, process: pid, thread: request.thread });
        Ok(None)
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
