//! Starts a child process that inherits none of the signal settings and limits that dbgprof has changed for itself.

use super::Pid;
use super::signals::{SignalReceiver, job_signals};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, fork, getpid, getppid, setpgid};
use std::io::{self, PipeWriter, Read};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Whether Ctrl-C, and the other signals that are sent to the whole job, reach a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildJobSignals {
    Inherited,
    Blocked,
}

/// Starts children, and owns the process-wide settings that sampling them needs.
pub struct ChildSpawner {
    pub signals: SignalReceiver,
    inherited_file_limit: (u64, u64),
}

impl ChildSpawner {
    /// This must be called before the first thread is started.
    pub fn new() -> nix::Result<Self> {
        Self::with(SignalReceiver::open(Signal::SIGINT.into())?)
    }

    /// The same for a command that acts on SIGQUIT.
    pub fn taking_quit() -> nix::Result<Self> {
        Self::with(SignalReceiver::open(Signal::SIGINT | Signal::SIGQUIT)?)
    }

    fn with(signals: SignalReceiver) -> nix::Result<Self> {
        // As a subreaper, dbgprof adopts orphaned helper processes. Yama lets a tracer trace only its descendants.
        // gVisor has no subreapers. An orphan that dbgprof has already found is still sampled there.
        let _ = prctl::set_child_subreaper(true);
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        // A failure does no harm: with few descriptors, /proc files are opened again for each read.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        Ok(Self { signals, inherited_file_limit: (soft, hard) })
    }

    /// The child is collected by [`super::wait::reap_children`].
    pub fn spawn(&self, command: &mut Command, reception: ChildJobSignals) -> io::Result<Pid> {
        self.restore_settings_in(command, reception);
        let child = Pid(command.spawn()?.id() as i32);
        super::wait::reserve_exit_of(child);
        Ok(child)
    }

    /// Starts a child that runs the command once a byte is written to the returned pipe, and exits if the pipe is closed
    /// first. `on_failure` gives its exit code if the command does not start. dbgprof must have only one thread.
    pub fn spawn_waiting(
        &self,
        command: &mut Command,
        on_failure: impl FnOnce(io::Error) -> u8,
    ) -> io::Result<(Pid, PipeWriter)> {
        self.restore_settings_in(command, ChildJobSignals::Inherited);
        let (mut start, starter) = io::pipe()?;
        // The child of a dbgprof with file capabilities could not be traced otherwise. Linux still keeps out every process that
        // lacks those capabilities.
        let was_dumpable = prctl::get_dumpable().unwrap_or(true);
        let _ = prctl::set_dumpable(true);
        // SAFETY: there is no other thread that could hold a lock, and the child ends in `exec` or `_exit`.
        unsafe {
            if let ForkResult::Parent { child } = fork()? {
                let _ = prctl::set_dumpable(was_dumpable);
                return Ok((Pid(child.as_raw()), starter));
            }
            drop(starter);
            libc::_exit(start.read_exact(&mut [0]).map_or(1, |()| on_failure(command.exec())).into())
        }
    }

    /// Starts a child that gets SIGTERM when dbgprof dies. With `takes_terminal`, it becomes the foreground job of the
    /// terminal that is standard input.
    pub fn spawn_dependent(&self, command: &mut Command, takes_terminal: bool) -> io::Result<Pid> {
        let parent = getpid();
        // SAFETY: the closure makes only async-signal-safe system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                prctl::set_pdeathsig(Signal::SIGTERM)?;
                if getppid() != parent {
                    return Err(Errno::ESRCH.into());
                }
                if takes_terminal {
                    setpgid(getpid(), getpid())?;
                    SigSet::from(Signal::SIGTTOU).thread_block()?;
                    Errno::result(libc::tcsetpgrp(libc::STDIN_FILENO, getpid().as_raw()))?;
                }
                Ok(())
            });
        }
        self.spawn(command, ChildJobSignals::Inherited)
    }

    fn restore_settings_in(&self, command: &mut Command, reception: ChildJobSignals) {
        let (signal_state, (soft, hard)) = (self.signals.inherited, self.inherited_file_limit);
        // SAFETY: the closure makes only async-signal-safe system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
                signal_state.restore()?;
                if reception == ChildJobSignals::Blocked {
                    job_signals().thread_block()?;
                }
                Ok(())
            });
        }
    }
}

/// Replaces dbgprof with the command, and returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    // SAFETY: the closure makes one async-signal-safe system call.
    unsafe { command.pre_exec(|| Ok(super::signals::restore_sigpipe()?)) }.exec()
}

/// Puts the inherited descriptor `from` in the place of `to`, and closes `from`.
pub fn move_descriptor(from: RawFd, to: RawFd) -> nix::Result<()> {
    // SAFETY: both calls take only numbers. `from` was inherited, so no Rust value owns it.
    unsafe {
        Errno::result(libc::dup2(from, to))?;
        Errno::result(libc::close(from)).map(drop)
    }
}
