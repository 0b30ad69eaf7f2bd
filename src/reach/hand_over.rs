//! Runs the debugger on a parked process.

use super::parking::ParkedProcess;
use super::settings::ReachSettings;
use super::terminal::{UsersTerminal, rejoin_group};
use super::trigger::{MetTrigger, Trigger};
use crate::debugger::gdb_hand_over;
use crate::host::SharedFile;
use crate::launch::relay_command;
use crate::linux::Pid;
use crate::linux::continue_at_exit::ContinueAtExit;
use crate::linux::procfs;
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildSpawner;
use crate::linux::wait::ChildTermination;
use anyhow::{Context, Result};
use nix::unistd::{Whence, lseek};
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
    input: DebuggerInput,
    /// The debugger writes to this file after its last step of the hand-over, even if the attach has failed.
    end_of_steps: SharedFile,
    _scripts: Vec<SharedFile>,
    /// A debugger that is ended in the middle of its attach leaves a SIGSTOP behind. A sandbox may not offer this.
    _if_dbgprof_dies: Option<ContinueAtExit>,
}

/// From version 13.1, cuda-gdb reads commands while it attaches, and quits at the end of its input. So input that is not
/// a terminal reaches the debugger only after the hand-over.
enum DebuggerInput {
    TerminalOrNone,
    Withheld(PipeWriter),
    /// This process copies dbgprof's input to the debugger.
    Relayed(Pid),
}

impl DebuggerHandOver {
    pub fn new(met: MetTrigger, parked: ParkedProcess, debugs_gpu: bool, terminal: Option<UsersTerminal>) -> Self {
        Self { parked, met, debugs_gpu, terminal, debugger: None }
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
        if debugger.end_of_steps.file.metadata().is_ok_and(|file| file.len() == 0) {
            // From version 13.1, cuda-gdb waits five seconds for a driver that the program has not loaded, and looks at the
            // clock only when something wakes it.
            let _ = (settings.debugs_kernels() && !self.debugs_gpu)
                .then(|| SignalNumber::CHILD.send_to_process(debugger.pid));
        } else if let DebuggerInput::Withheld(pipe) = &debugger.input
            && !settings.is_batch
        {
            // A file from which the program has read holds its data, and no commands.
            let has_commands = !lseek(io::stdin(), 0, Whence::SeekCur).is_ok_and(|offset| offset > 0);
            let relay = pipe
                .try_clone()
                .ok()
                .filter(|_| has_commands)
                .and_then(|pipe| spawner.spawn_dependent(relay_command().stdout(pipe), false).ok());
            debugger.input = relay.map_or(DebuggerInput::TerminalOrNone, DebuggerInput::Relayed);
        }
        Ok(())
    }

    fn start(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) -> io::Result<StartedDebugger> {
        let (mut scripts, end_of_steps, process) = (Vec::new(), SharedFile::with_contents([])?, self.met.process);
        let (arrival, threads) = (self.met.trigger.arrival(self.debugs_gpu), self.parked.for_debugger());
        let arguments = gdb_hand_over::arguments(process, &arrival, &threads, &end_of_steps.path(), |text| {
            io::Result::Ok(scripts.push_mut(SharedFile::with_contents(text)?).path())
        })?;
        let mut command = Command::new(&settings.debugger.path);
        command.args(settings.is_batch.then_some("-batch")).args(arguments);
        command.args(settings.commands.iter().flat_map(|command| ["-ex", command]));
        // With the executable, an init file can set breakpoints. After a rebuild, only /proc still has the running one.
        let executable = procfs::executable(process, self.met.thread.0).filter(|executable| executable.exists());
        command.arg(executable.unwrap_or(format!("/proc/{process}/exe").into()));
        let input = match &mut self.terminal {
            Some(terminal) => {
                terminal.save_settings();
                command.stdin(terminal.device.try_clone()?);
                DebuggerInput::TerminalOrNone
            }
            None => {
                let (reader, writer) = io::pipe()?;
                command.stdin(reader);
                DebuggerInput::Withheld(writer)
            }
        };
        let if_dbgprof_dies = ContinueAtExit::of(process).ok();
        let pid = spawner.spawn_dependent(&mut command, self.terminal.is_some())?;
        Ok(StartedDebugger { pid, input, end_of_steps, _scripts: scripts, _if_dbgprof_dies: if_dbgprof_dies })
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
        if let Some(StartedDebugger { input: DebuggerInput::Relayed(relay), .. }) = self.debugger {
            let _ = SignalNumber::KILL.send_to_process(relay);
        }
        let was_not_taken_over = self.parked.is_waiting();
        if !self.parked.is_alive() {
            return None;
        }
        if matches!(self.met.trigger, Trigger::DeviceException) {
            let _ = SignalNumber::KILL.send_to_process(process);
            return Some(format!(
                "process {process} was killed, because the driver would keep it waiting for a debugger"
            ));
        }
        if self.parked.has_left_group {
            // This fails if the process is ending, or if the user has attached another debugger.
            let _ = rejoin_group(process, &self.parked.memory);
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
