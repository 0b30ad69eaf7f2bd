//! Runs the debugger on a parked process.

use super::parking::ParkedProcess;
use super::settings::ReachSettings;
use super::terminal::{UsersTerminal, rejoin_group};
use super::trigger::MetTrigger;
use crate::debugger::gdb_hand_over;
use crate::debugger::gdb_script::GdbScripts;
use crate::host::SharedFile;
use crate::linux::Pid;
use crate::linux::continue_at_exit::ContinueAtExit;
use crate::linux::procfs;
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::ChildTermination;
use anyhow::{Context, Result};
use std::io::{self, PipeWriter};
use std::process::Command;

pub struct DebuggerHandOver {
    parked: ParkedProcess,
    met: MetTrigger,
    debugs_gpu: bool,
    terminal: Option<UsersTerminal>,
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
    _scripts: Vec<SharedFile>,
    /// A debugger that is ended in the middle of its attach leaves a SIGSTOP behind. A sandbox may not offer this.
    _if_dbgprof_dies: Option<ContinueAtExit>,
}

impl DebuggerHandOver {
    pub fn new(met: MetTrigger, parked: ParkedProcess, debugs_gpu: bool, terminal: Option<UsersTerminal>) -> Self {
        Self { parked, met, debugs_gpu, terminal, debugger: None }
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
        let Some(debugger) = &self.debugger else {
            if self.terminal.as_ref().is_none_or(UsersTerminal::is_foreground) {
                self.debugger = Some(
                    self.start(settings, spawner)
                        .with_context(|| format!("cannot start {}", settings.debugger.name))?,
                );
            }
            return Ok(());
        };
        if debugger.end_of_steps.file.metadata().is_ok_and(|file| file.len() == 0) {
            // From version 13.1, cuda-gdb waits five seconds for a driver that the program has not loaded, and looks at the
            // clock only when something wakes it.
            let _ = (settings.debugs_kernels() && !self.debugs_gpu)
                .then(|| SignalNumber::CHILD.send_to_process(debugger.pid));
        }
        Ok(())
    }

    fn start(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> io::Result<StartedDebugger> {
        let (mut scripts, end_of_steps, process) = (Vec::new(), SharedFile::with_contents([])?, self.met.process);
        let (arrival, threads) = (self.met.trigger.arrival(self.debugs_gpu), self.parked.for_debugger());
        let mut file_with = |text: &str| Ok(scripts.push_mut(SharedFile::with_contents(text)?).path());
        let mut writer = GdbScripts::new(&settings.debugger.banner, &mut file_with);
        let arguments = gdb_hand_over::arguments(process, &arrival, &threads, &end_of_steps.path(), &mut writer)?;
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
            _scripts: scripts,
            _if_dbgprof_dies: if_dbgprof_dies,
        })
    }

    pub fn suspend_with_debugger(&self, spawner: &ChildSpawner) {
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.suspend_with(debugger, spawner);
        }
    }

    /// Gives the terminal back and lets the program go on. Returns what the user should be told. `termination` is the
    /// debugger's, if one was started.
    pub fn finish(self, termination: Option<ChildTermination>, debugger_name: &str) -> Option<String> {
        let (process, was_killed) = (self.met.process, matches!(termination, Some(ChildTermination::Killed(_))));
        if let Some((terminal, debugger)) = self.terminal.as_ref().zip(self.debugger()) {
            terminal.take_back([debugger, process], was_killed);
        }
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
        is_news.then(|| format!("{debugger_name} ended before it had taken over, so the program runs on"))
    }

    pub fn is_process_alive(&self) -> bool {
        self.parked.is_alive()
    }
}
