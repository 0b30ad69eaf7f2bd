//! Runs the debugger on a parked process.

use super::agent::PlacedAgent;
use super::attach_watch::{AttachWatch, LONGEST_IDLE_ATTACH};
use super::large_libraries::LibraryChoice;
use super::parking::ParkedProcess;
use super::settings::ReachSettings;
use super::terminal::{UsersTerminal, rejoin_group};
use super::trigger::{MetTrigger, Trigger};
use crate::debugger::gdb_hand_over::{self, Arrival, FrameToSelect, HandOverPlan};
use crate::debugger::gdb_script::GdbScripts;
use crate::debugger::gpu_answer::gpu_answer_in;
use crate::host::SharedFile;
use crate::linux::Pid;
use crate::linux::continue_at_exit::ContinueAtExit;
use crate::linux::procfs;
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::ChildTermination;
use crate::recording::{AttachOutcome, DebuggersGpuAnswer};
use anyhow::{Context, Result};
use std::io::{self, PipeWriter};
use std::process::Command;

pub struct DebuggerHandOver {
    pub agent: PlacedAgent,
    parked: ParkedProcess,
    met: MetTrigger,
    debugs_gpu: bool,
    terminal: Option<UsersTerminal>,
    libraries: Option<LibraryChoice>,
    /// `None` while dbgprof is a background job, and waits for the terminal.
    debugger: Option<StartedDebugger>,
}

struct StartedDebugger {
    pid: Pid,
    /// Without a terminal, the debugger's input is a pipe to which nothing is written. From version 13.1, cuda-gdb reads its
    /// input while it attaches, and would quit at the end of it.
    _silent_input: Option<PipeWriter>,
    /// The debugger writes to this file after its last step of the hand-over, even if the attach has failed.
    end_of_steps: SharedFile,
    end_of_attach: SharedFile,
    /// `None` unless the debugger is asked about the GPU.
    log: Option<SharedFile>,
    watch: AttachWatch,
    has_hung: bool,
    _scripts: Vec<SharedFile>,
    /// A debugger that is ended in the middle of its attach leaves a SIGSTOP behind. A sandbox may not offer this.
    _if_dbgprof_dies: Option<ContinueAtExit>,
}

impl DebuggerHandOver {
    pub fn new(
        met: MetTrigger,
        agent: PlacedAgent,
        parked: ParkedProcess,
        debugs_gpu: bool,
        terminal: Option<UsersTerminal>,
        libraries: Option<LibraryChoice>,
    ) -> Self {
        Self { agent, parked, met, debugs_gpu, terminal, libraries, debugger: None }
    }

    pub fn trigger(&self) -> &Trigger {
        &self.met.trigger
    }

    /// Whether the attach itself tells where the GPU is.
    pub fn asks_about_gpu(&self) -> bool {
        matches!(self.met.trigger.arrival(self.debugs_gpu), Arrival::ByAttach)
    }

    /// Whether the debugger has attached, and dbgprof's messages would not get in the way of its prompt.
    pub fn has_attached_in_batch(&self) -> bool {
        self.terminal.is_none() && self.debugger.as_ref().is_some_and(|debugger| is_marked(&debugger.end_of_attach))
    }

    /// It is complete once the debugger has attached or ended.
    pub fn gpu_answer(&self) -> Option<DebuggersGpuAnswer> {
        let debugger = self.debugger.as_ref()?;
        let log = std::fs::read(debugger.log.as_ref()?.path()).ok()?;
        let outcome = match () {
            () if debugger.has_hung => AttachOutcome::Hung(LONGEST_IDLE_ATTACH.into()),
            () if is_marked(&debugger.end_of_attach) => AttachOutcome::Attached,
            () => AttachOutcome::Ended,
        };
        Some(gpu_answer_in(&String::from_utf8_lossy(&log), outcome))
    }

    pub fn process(&self) -> Pid {
        self.met.process
    }

    pub fn debugger(&self) -> Option<Pid> {
        self.debugger.as_ref().map(|debugger| debugger.pid)
    }

    /// Starts the debugger once it can, and keeps the threads parked. This must be called every few tenths of a second.
    pub fn attend(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> Result<()> {
        if self.parked.is_waiting() {
            self.parked.renew();
        }
        let Some(debugger) = &mut self.debugger else {
            if self.terminal.as_ref().is_none_or(UsersTerminal::is_foreground) {
                self.debugger = Some(
                    self.start(settings, spawner)
                        .with_context(|| format!("cannot start {}", settings.debugger.name))?,
                );
            }
            return Ok(());
        };
        let awaits_user = || self.terminal.as_ref().is_some_and(UsersTerminal::is_at_prompt);
        if self.debugs_gpu && !is_marked(&debugger.end_of_attach) && debugger.watch.hangs(awaits_user()) {
            debugger.has_hung = SignalNumber::KILL.send_to_process(debugger.pid).is_ok();
        }
        if !is_marked(&debugger.end_of_steps) {
            // From version 13.1, cuda-gdb waits five seconds for a driver that the program has not loaded, and looks at the
            // clock only when something wakes it.
            let _ = (settings.debugs_kernels() && !self.debugs_gpu)
                .then(|| SignalNumber::CHILD.send_to_process(debugger.pid));
        }
        Ok(())
    }

    fn start(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> io::Result<StartedDebugger> {
        let (mut scripts, end_of_steps, process) = (Vec::new(), SharedFile::with_contents([])?, self.met.process);
        let end_of_attach = SharedFile::with_contents([])?;
        let log = self.asks_about_gpu().then(|| SharedFile::with_contents([])).transpose()?;
        let plan = HandOverPlan {
            pid: process,
            arrival: self.met.trigger.arrival(self.debugs_gpu),
            parked: self.parked.for_debugger(),
            frame: self
                .met
                .handled
                .as_ref()
                .map(|crash| FrameToSelect { pc: crash.interrupted.pc().0, sp: crash.interrupted.sp().0 }),
            libraries: self.libraries.as_ref().map(|choice| &choice.needed),
            log_file: log.as_ref().map(SharedFile::path),
            attach_end_file: end_of_attach.path(),
            end_file: end_of_steps.path(),
        };
        let mut file_with = |text: &str| Ok(scripts.push_mut(SharedFile::with_contents(text)?).path());
        let mut writer = GdbScripts::new(&settings.debugger.banner, &mut file_with);
        let arguments = gdb_hand_over::arguments(&plan, &mut writer)?;
        let mut command = Command::new(&settings.debugger.path);
        command.args(self.terminal.is_none().then_some("-batch")).args(arguments);
        command.args(settings.commands.iter().flat_map(|command| ["-ex", command]));
        // With the executable, an init file can set breakpoints. After a rebuild, only /proc still has the running one.
        let executable = procfs::executable(process, self.met.thread).filter(|executable| executable.exists());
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
        Ok(StartedDebugger {
            pid,
            _silent_input: silent_input,
            end_of_steps,
            end_of_attach,
            log,
            watch: AttachWatch::start(pid),
            has_hung: false,
            _scripts: scripts,
            _if_dbgprof_dies: if_dbgprof_dies,
        })
    }

    pub fn suspend_with_debugger(&self, spawner: &ChildSpawner) {
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.suspend_with(debugger, spawner);
        }
    }

    /// `termination` is the debugger's, if one was started.
    pub fn take_terminal_back(&self, termination: Option<ChildTermination>) {
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.take_back([debugger, self.met.process], matches!(termination, Some(ChildTermination::Killed(_))));
        }
    }

    /// Lets the program go on. Returns what the user should be told.
    pub fn finish(self, termination: Option<ChildTermination>, debugger_name: &str) -> Option<String> {
        let (process, was_killed) = (self.met.process, matches!(termination, Some(ChildTermination::Killed(_))));
        let was_not_taken_over = self.parked.is_waiting();
        if !self.parked.is_alive() {
            return None;
        }
        if self.parked.has_left_group {
            // This fails if the process is ending, or if the user has attached another debugger.
            let _ = rejoin_group(process, self.parked.finisher);
        }
        // A debugger stops threads with SIGSTOP, which stops the whole process if the debugger has died meanwhile.
        if was_killed || was_not_taken_over || procfs::is_suspended(process) {
            let _ = SignalNumber::CONT.send_to_process(process);
        }
        let is_news = was_not_taken_over && termination.is_some();
        let has_hung = self.debugger.as_ref().is_some_and(|debugger| debugger.has_hung);
        let event = if has_hung { "hung in its attach and was ended" } else { "ended before it had taken over" };
        is_news.then(|| format!("{debugger_name} {event}, so the program runs on"))
    }

    pub fn is_process_alive(&self) -> bool {
        self.parked.is_alive()
    }
}

fn is_marked(mark: &SharedFile) -> bool {
    mark.file.metadata().is_ok_and(|file| file.len() > 0)
}
