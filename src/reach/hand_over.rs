//! Runs the debugger on a parked process.

use super::agent::PlacedAgent;
use super::attach::Attach;
use super::fast_continue::{CarriedBreakpoints, StepChannel};
use super::parking::{ParkedForDetach, ParkedProcess};
use super::settings::ReachSettings;
use super::terminal::{UsersTerminal, rejoin_group};
use crate::debugger::breakpoint_listing::ListedBreakpoint;
use crate::debugger::gdb_fast_continue::SessionDescription;
use crate::debugger::gdb_hand_over::{self, Resumption};
use crate::debugger::gdb_script::GdbScripts;
use crate::host::SharedFile;
use crate::linux::continue_at_exit::ContinueAtExit;
use crate::linux::memory::ProcessMemory;
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::ChildTermination;
use crate::linux::{Pid, procfs};
use anyhow::{Context, Result};
use std::io::{self, PipeWriter};
use std::process::Command;
use std::time::{Duration, Instant};

/// A run alone that is shorter than this has not been worth its detach and attach.
const SHORTEST_USEFUL_RUN: Duration = Duration::from_millis(200);

pub struct DebuggerHandOver {
    pub agent: PlacedAgent,
    /// The latest.
    pub attach: Attach,
    pub channel: Option<StepChannel>,
    pub fast_run: Option<FastRun>,
    has_attached_again: bool,
    /// It grows while the parts of a condition that the agent tests keep holding, and those of the debugger do not.
    passes_in_debugger: u64,
    terminal: Option<UsersTerminal>,
    /// `None` while dbgprof is a background job, and waits for the terminal.
    debugger: Option<StartedDebugger>,
}

/// From the debugger's detach until its next attach.
pub struct FastRun {
    pub carried: CarriedBreakpoints,
    /// The threads wait until dbgprof has put the hooks back. `None` if they wait at the places and the launches instead.
    pub leaving: Option<ParkedForDetach>,
    pub since: Instant,
}

struct StartedDebugger {
    pid: Pid,
    /// Without a terminal, the debugger's input is a pipe to which nothing is written. From version 13.1, cuda-gdb reads its
    /// input while it attaches, and would quit at the end of it.
    _silent_input: Option<PipeWriter>,
    _scripts: Vec<SharedFile>,
    /// A debugger that is ended in the middle of its attach leaves a SIGSTOP behind. A sandbox may not offer this.
    _if_dbgprof_dies: Option<ContinueAtExit>,
}

impl DebuggerHandOver {
    pub fn new(agent: PlacedAgent, attach: Attach, terminal: Option<UsersTerminal>) -> Self {
        Self {
            agent,
            attach,
            channel: None,
            fast_run: None,
            has_attached_again: false,
            passes_in_debugger: 0,
            terminal,
            debugger: None,
        }
    }

    /// Whether the debugger has attached, and dbgprof's messages would not get in the way of its prompt.
    pub fn has_attached_in_batch(&self) -> bool {
        self.terminal.is_none() && self.attach.is_attached()
    }

    pub fn has_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub fn process(&self) -> Pid {
        self.attach.met.process
    }

    pub fn parked(&self) -> &ParkedProcess {
        &self.attach.parked
    }

    pub fn debugger(&self) -> Option<Pid> {
        self.debugger.as_ref().map(|debugger| debugger.pid)
    }

    /// Starts the debugger once it can, and keeps the threads parked. This must be called every few tenths of a second.
    pub fn attend(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> Result<()> {
        let awaits_user = self.debugger.is_some() && self.terminal.as_ref().is_some_and(UsersTerminal::is_at_prompt);
        // Ctrl-C can have made the debugger abandon the steps of a later attach.
        if self.parked().is_waiting() && !(awaits_user && self.has_attached_again && !self.attach.is_attached()) {
            self.parked().renew();
        }
        match self.debugger() {
            Some(debugger) => {
                self.attach.attend(debugger, awaits_user, settings.debugs_kernels() && !self.attach.debugs_gpu)
            }
            None if self.terminal.as_ref().is_none_or(UsersTerminal::is_foreground) => {
                self.debugger = Some(
                    self.start(settings, spawner)
                        .with_context(|| format!("cannot start {}", settings.debugger.name))?,
                );
            }
            None => {}
        }
        Ok(())
    }

    fn start(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> io::Result<StartedDebugger> {
        let (mut scripts, process) = (Vec::new(), self.process());
        self.channel = StepChannel::open(&settings.debugger.banner, self.terminal.is_some());
        let mut file_with = |text: &str| Ok(scripts.push_mut(SharedFile::with_contents(text)?).path());
        let mut writer = GdbScripts::new(&settings.debugger.banner, &mut file_with);
        let helper = self.channel.as_ref().map(|channel| &channel.helper);
        let arguments = gdb_hand_over::arguments(self.attach.plan(None, 0), helper, &mut writer)?;
        let mut command = Command::new(&settings.debugger.path);
        command.args(self.terminal.is_none().then_some("-batch")).args(arguments);
        command.args(settings.commands.iter().flat_map(|command| ["-ex", command]));
        // With the executable, an init file can set breakpoints. After a rebuild, only /proc still has the running one.
        let executable = procfs::executable(process, self.attach.met.thread).filter(|executable| executable.exists());
        command.arg(executable.unwrap_or(format!("/proc/{process}/exe").into()));
        // The program's standard input and output are never the debugger's, unless they are the terminal.
        let silent_input = match &mut self.terminal {
            Some(terminal) => {
                terminal.save_settings();
                command.stdin(terminal.device.try_clone()?).stdout(terminal.output()?).stderr(terminal.output()?);
                None
            }
            None => {
                let (reader, writer) = io::pipe()?;
                command.stdin(reader).stdout(io::stderr());
                Some(writer)
            }
        };
        let if_dbgprof_dies = ContinueAtExit::of(process).ok();
        let pid = spawner.spawn_dependent(&mut command, self.terminal.is_some())?;
        Ok(StartedDebugger { pid, _silent_input: silent_input, _scripts: scripts, _if_dbgprof_dies: if_dbgprof_dies })
    }

    /// Answers the debugger's request for a step of `fast-continue`. Without an answer, the command ends.
    pub fn answer(&mut self, commands: impl FnOnce(&mut GdbScripts) -> io::Result<String>) {
        let _ = self.channel.as_mut().map(|channel| channel.answer(commands));
    }

    /// Ends a run of `fast-continue`.
    pub fn attach_again(&mut self, mut attach: Attach) -> Result<()> {
        let FastRun { carried, since, .. } = self.fast_run.take().context("the debugger does not wait for it")?;
        let memory = ProcessMemory::open(attach.met.thread)?;
        self.agent.stop_fast_run(&memory)?;
        self.passes_in_debugger = if since.elapsed() < SHORTEST_USEFUL_RUN {
            self.passes_in_debugger.saturating_mul(8).saturating_add(8)
        } else {
            0
        };
        attach.parked.has_left_group |= self.parked().has_left_group;
        (self.attach, self.has_attached_again) = (attach, true);
        let resumption = Resumption {
            ignore_counts: carried.ignore_counts(self.agent, &memory),
            disabled_meanwhile: if self.attach.debugs_gpu { carried.numbers() } else { Vec::new() },
        };
        let plan = self.attach.plan(Some(resumption), self.passes_in_debugger.min(i32::MAX as u64));
        let channel = self.channel.as_mut().context("the debugger does not wait for it")?;
        Ok(channel.answer(|scripts| Ok(gdb_hand_over::steps(&plan, scripts)?.join("\n")))?)
    }

    /// After the debugger has tested the rest of a condition, returns the command's last step, or `None` if the program is to
    /// run alone again.
    pub fn step_after_retest(&self, now: &SessionDescription) -> Option<String> {
        let mut before = if now.is_new { return None } else { self.attach.breakpoints_before_retest() };
        let own = before.pop()?.number;
        let stops = |entries: &[ListedBreakpoint]| {
            entries.iter().map(|entry| (entry.number, entry.hits + entry.ignore_count)).collect::<Vec<_>>()
        };
        match now.breakpoints.iter().any(|entry| entry.number == own) {
            true => Some(format!("delete {}", own.0)),
            false => (stops(&before) != stops(&now.breakpoints)).then(|| "echo".into()),
        }
    }

    pub fn suspend_with_debugger(&self, spawner: &ChildSpawner) {
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.suspend_with(debugger, spawner);
        }
    }

    /// `termination` is the debugger's, if one was started.
    pub fn take_terminal_back(&mut self, termination: Option<ChildTermination>) {
        self.channel = None;
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.take_back([debugger, self.process()], matches!(termination, Some(ChildTermination::Killed(_))));
        }
    }

    /// Lets the program go on. Returns what the user should be told.
    pub fn finish(self, termination: Option<ChildTermination>, debugger_name: &str) -> Option<String> {
        let (process, was_killed) = (self.process(), matches!(termination, Some(ChildTermination::Killed(_))));
        let was_not_taken_over = self.parked().is_waiting();
        if !self.is_process_alive() {
            return None;
        }
        if self.parked().has_left_group {
            // This fails if the process is ending, or if the user has attached another debugger.
            let _ = rejoin_group(process, self.parked().finisher);
        }
        // A debugger stops threads with SIGSTOP, which stops the whole process if the debugger has died meanwhile.
        if was_killed || was_not_taken_over || procfs::is_suspended(process) {
            let _ = SignalNumber::CONT.send_to_process(process);
        }
        if let Some(ChildTermination::Killed(signal)) = termination.filter(|_| !was_not_taken_over) {
            return Some(format!("{debugger_name} was ended by {signal}, so the program runs on"));
        }
        let is_news = was_not_taken_over && termination.is_some();
        let event =
            if self.attach.has_hung { "hung in its attach and was ended" } else { "ended before it had taken over" };
        is_news.then(|| format!("{debugger_name} {event}, so the program runs on"))
    }

    pub fn is_process_alive(&self) -> bool {
        self.parked().is_alive()
    }
}
