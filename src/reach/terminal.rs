//! Lends the user's terminal to the debugger.
//!
//! The debugger and the program each get a process group of their own, as when gdb starts a program. So Ctrl-C reaches
//! only the one that has the terminal, and never a wrapper script or the rest of a pipeline.

use super::remote_call::{ProcessAccess, SystemCall};
use crate::linux::Pid;
use crate::linux::procfs::{self, ThreadProcFiles};
use crate::linux::signals::SignalNumber;
use crate::linux::spawn::ChildSpawner;
use crate::linux::whole_calls::Finisher;
use anyhow::Result;
use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgid, getpgrp, tcgetpgrp, tcsetpgrp};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};

pub struct UsersTerminal {
    pub device: File,
    settings: Option<Termios>,
}

impl UsersTerminal {
    /// The controlling terminal, if it is standard input. Where the program's input is redirected, it is also used if
    /// dbgprof is its foreground job, which a rank of a parallel job is not.
    pub fn find() -> Option<Self> {
        let device = match io::stdin().is_terminal() {
            true => io::stdin().as_fd().try_clone_to_owned().ok()?.into(),
            false => File::options().read(true).write(true).open("/dev/tty").ok()?,
        };
        tcgetpgrp(&device).ok()?;
        Some(Self { device, settings: None }).filter(|terminal| io::stdin().is_terminal() || terminal.is_foreground())
    }

    /// Where the debugger writes. Standard output belongs to the program unless it is the terminal.
    pub fn output(&self) -> io::Result<OwnedFd> {
        match io::stdout().is_terminal() {
            true => io::stdout().as_fd().try_clone_to_owned(),
            false => Ok(File::options().write(true).open("/dev/tty")?.into()),
        }
    }

    pub fn is_foreground(&self) -> bool {
        tcgetpgrp(&self.device) == Ok(getpgrp())
    }

    /// A debugger that waits for an answer reads the keys one by one.
    pub fn is_at_prompt(&self) -> bool {
        tcgetattr(&self.device).is_ok_and(|settings| !settings.local_flags.contains(LocalFlags::ICANON))
    }

    pub fn save_settings(&mut self) {
        self.settings = tcgetattr(&self.device).ok();
    }

    /// Passes Ctrl-Z at the debugger's prompt on to the user's shell, and returns after `fg` or `bg`.
    pub fn suspend_with(&self, debugger: Pid, spawner: &ChildSpawner) {
        if tcgetpgrp(&self.device) == Ok(debugger.into()) {
            let _ = tcsetpgrp(&self.device, getpgrp());
        }
        // The shell regards a pipeline as stopped only once all its processes are.
        let _ = killpg(getpgrp(), Signal::SIGTSTP);
        spawner.signals.suspend();
        if self.is_foreground() {
            let _ = tcsetpgrp(&self.device, debugger.into());
        }
        let _ = SignalNumber::CONT.send_to_process(debugger);
    }

    /// Takes the terminal back from the debugger or the program, but never from the shell.
    pub fn take_back(&self, borrowers: [Pid; 2], restores_settings: bool) {
        if borrowers.iter().any(|&borrower| tcgetpgrp(&self.device) == Ok(borrower.into())) {
            let _ = tcsetpgrp(&self.device, getpgrp());
            let _ = self
                .settings
                .as_ref()
                .filter(|_| restores_settings)
                .map(|settings| tcsetattr(&self.device, SetArg::TCSANOW, settings));
        }
        // A process of dbgprof's group that has read from the terminal meanwhile has stopped the whole group.
        let own = ThreadProcFiles::new(Pid::own(), Pid::own().main_thread()).status();
        if own.is_some_and(|status| status.pending_for_process.contains(SignalNumber::BACKGROUND_READ)) {
            let _ = killpg(getpgrp(), Signal::SIGCONT);
        }
    }
}

/// Whether a key that sends dbgprof a signal sends it to this process too.
pub fn gets_terminals_signals(process: Pid) -> bool {
    File::open("/dev/tty").is_ok() && getpgid(Some(process.into())) == Ok(getpgrp())
}

/// Moves a process that is in dbgprof's group into one of its own, and returns whether it did.
pub fn leave_group(process: &mut ProcessAccess) -> bool {
    getpgid(Some(process.pid.into())) == Ok(getpgrp()) && process.call(SystemCall::JoinGroup(process.pid)).is_ok()
}

/// Moves an untraced process back into dbgprof's group. Only the process itself can do that.
pub fn rejoin_group(process: Pid, finisher: Finisher) -> Result<()> {
    let mut process = ProcessAccess::through_any(process, process.main_thread(), finisher)?;
    process.call(SystemCall::JoinGroup(Pid(getpgrp().as_raw()))).map(drop)
}

/// `mpirun` reads the terminal for rank 0, and would be stopped for that while the debugger has it. With the signal blocked,
/// the read fails instead.
pub fn keep_from_reading_terminal(launcher: Pid, finisher: Finisher) {
    let block_in = |thread| -> Result<()> {
        let mut process = ProcessAccess::through_any(launcher, thread, finisher)?;
        let tracee = process.stopped()?;
        Ok(tracee.set_signal_mask(tracee.signal_mask()?.with(SignalNumber::BACKGROUND_READ))?)
    };
    for thread in procfs::threads_of(launcher).filter(|&thread| finisher.is_in_place(thread)) {
        // This fails only for a thread that has ended.
        let _ = block_in(thread);
    }
}
