//! Runs the debugger on a parked process, in the user's terminal.

use super::parking::ParkedProcess;
use super::settings::ReachSettings;
use super::trigger::{MetTrigger, Trigger};
use crate::debugger::gdb_hand_over;
use crate::launch::relay_command;
use crate::sample::procfs;
use crate::sys::Pid;
use crate::sys::signals::SignalNumber;
use crate::sys::spawn::ChildSpawner;
use crate::sys::wait::ChildTermination;
use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

pub struct DebuggerHandOver {
    pub debugger: Pid,
    parked: ParkedProcess,
    met: MetTrigger,
    debugs_gpu: bool,
    /// The terminal's settings, if the debugger has been made its foreground job. It is a job of its own so that Ctrl-C
    /// at its prompt does not reach the program.
    terminal: Option<Termios>,
    input: DebuggerInput,
    /// The debugger writes to this file after its last step of the hand-over, even if the attach has failed.
    end_of_steps: File,
    _scripts: Vec<File>,
}

/// From version 13.1, cuda-gdb reads commands while it attaches, and quits at the end of its input. So input that is not
/// a terminal reaches the debugger only after the hand-over.
enum DebuggerInput {
    Terminal,
    Withheld(PipeWriter),
    /// This process copies dbgprof's input to the debugger.
    Relayed(Pid),
}

impl DebuggerHandOver {
    pub fn start(
        settings: &ReachSettings,
        met: MetTrigger,
        parked: ParkedProcess,
        debugs_gpu: bool,
        spawner: &ChildSpawner,
    ) -> Result<Self> {
        let (mut scripts, (end_of_steps, end_path)) = (Vec::new(), file_in_memory("")?);
        let (arrival, threads) = (met.trigger.arrival(debugs_gpu), parked.for_debugger());
        let arguments = gdb_hand_over::arguments(met.process, &arrival, &threads, &end_path, |text| {
            let (file, path) = file_in_memory(text)?;
            scripts.push(file);
            io::Result::Ok(path)
        })?;
        let mut command = Command::new(&settings.debugger.path);
        command.args(settings.is_batch.then_some("-batch")).args(arguments);
        command.args(settings.commands.iter().flat_map(|command| ["-ex", command]));
        // gdb reads a folder's init file after the executable, and before it attaches.
        command.args(procfs::executable(met.process, met.thread.0).filter(|executable| executable.exists()));
        let mut input = DebuggerInput::Terminal;
        if !io::stdin().is_terminal() {
            let (reader, writer) = io::pipe()?;
            command.stdin(reader);
            input = DebuggerInput::Withheld(writer);
        }
        let terminal = tcgetattr(io::stdin()).ok().filter(|_| is_foreground());
        let debugger = spawner.spawn_dependent(&mut command, terminal.is_some());
        let debugger = debugger.with_context(|| format!("cannot start {}", settings.debugger.name))?;
        Ok(Self { debugger, parked, met, debugs_gpu, terminal, input, end_of_steps, _scripts: scripts })
    }

    /// This must be called every few tenths of a second.
    pub fn attend(&mut self, settings: &ReachSettings, spawner: &ChildSpawner) {
        if self.parked.is_waiting() {
            self.parked.renew();
        }
        if self.end_of_steps.metadata().is_ok_and(|file| file.len() == 0) {
            // From version 13.1, cuda-gdb waits five seconds for a driver that the program has not loaded, and looks at the
            // clock only when something wakes it.
            let _ = (settings.debugs_kernels() && !self.debugs_gpu)
                .then(|| SignalNumber::CHILD.send_to_process(self.debugger));
        } else if let DebuggerInput::Withheld(pipe) = &self.input
            && !settings.is_batch
            && let Ok(relay) =
                pipe.try_clone().and_then(|pipe| spawner.spawn_dependent(relay_command().stdout(pipe), false))
        {
            self.input = DebuggerInput::Relayed(relay);
        }
    }

    /// Passes Ctrl-Z at the debugger's prompt on to the user's shell, and returns after `fg` or `bg`.
    pub fn suspend_with_debugger(&self, spawner: &ChildSpawner) {
        if self.terminal.is_none() {
            return;
        }
        let _ = tcsetpgrp(io::stdin(), getpgrp());
        spawner.signals.suspend();
        if is_foreground() {
            let _ = tcsetpgrp(io::stdin(), self.debugger.into());
        }
        let _ = SignalNumber::CONT.send_to_process(self.debugger);
    }

    /// Gives the terminal back to the program and lets the program go on. Returns what the user should be told.
    pub fn finish(self, termination: ChildTermination, debugger_name: &str) -> Option<String> {
        let (process, was_killed) = (self.met.process, matches!(termination, ChildTermination::Killed(_)));
        if let Some(settings) = &self.terminal {
            let _ = tcsetpgrp(io::stdin(), getpgrp());
            let _ = was_killed.then(|| tcsetattr(io::stdin(), SetArg::TCSANOW, settings));
        }
        if let DebuggerInput::Relayed(relay) = self.input {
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
        // A debugger stops threads with SIGSTOP, which stops the whole process if the debugger has died meanwhile.
        if was_killed || was_not_taken_over || procfs::is_suspended(process) {
            let _ = SignalNumber::CONT.send_to_process(process);
        }
        was_not_taken_over.then(|| format!("{debugger_name} ended before it had taken over, so the program runs on"))
    }
}

/// Returns the file, and a path under which the debugger can open it.
fn file_in_memory(text: &str) -> io::Result<(File, String)> {
    let mut file = File::from(memfd_create("dbgprof-reach", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(text.as_bytes())?;
    let path = format!("/proc/{}/fd/{}", Pid::own(), file.as_raw_fd());
    Ok((file, path))
}

fn is_foreground() -> bool {
    tcgetpgrp(io::stdin()) == Ok(getpgrp())
}
