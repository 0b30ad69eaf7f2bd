//! gdb's `exec-wrapper`, which is dbgprof itself and runs for a moment between gdb's shell and the program.
//!
//! gdb runs without a terminal and writes to a file. The wrapper gives the program back what it has when it runs alone:
//! its three standard descriptors, the terminal's process group, and Ctrl-C.

use super::OutputStreams;
use crate::platform::is_same_file;
use crate::sys::Pid;
use crate::sys::spawn::{exec, move_descriptor};
use anyhow::{Context, Result, bail};
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getpgrp, getppid, setpgid};
use std::convert::Infallible;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::path::Path;
use std::process::Command;

/// The hidden subcommand that runs the wrapper.
pub const WRAPPER_COMMAND: &str = "exec-wrapper";

/// Copies of the program's standard descriptors, which gdb inherits and passes on to the wrapper.
pub struct InheritedStdioCopies([RawFd; 3]);

impl InheritedStdioCopies {
    pub fn new(OutputStreams([output, errors]): OutputStreams) -> io::Result<Self> {
        // The copies stay above the descriptor numbers that shell scripts use, because `cuda-gdb` is a shell script.
        const LOWEST_DESCRIPTOR: RawFd = 40;
        let copy = |from: &dyn AsFd| fcntl(from.as_fd(), FcntlArg::F_DUPFD(LOWEST_DESCRIPTOR));
        Ok(Self([copy(&io::stdin())?, copy(&output)?, copy(&errors)?]))
    }

    /// The command names dbgprof through /proc, so that it needs no quoting and still works if the binary is replaced.
    pub fn wrapper_command(&self) -> String {
        let [input, output, errors] = self.0;
        format!("/proc/{}/exe {WRAPPER_COMMAND} {} {input} {output} {errors}", Pid::own(), getpgrp())
    }
}

impl Drop for InheritedStdioCopies {
    fn drop(&mut self) {
        for descriptor in self.0 {
            let _ = nix::unistd::close(descriptor);
        }
    }
}

/// Replaces the wrapper with the program. `arguments` are those that follow the subcommand.
pub fn become_program(arguments: &[OsString]) -> Result<Infallible> {
    let [group, input, output, errors, program, rest @ ..] = arguments else {
        bail!("{WRAPPER_COMMAND} is for dbgprof's own use")
    };
    let number = |text: &OsString| text.to_str().and_then(|text| text.parse().ok()).context("not a number");
    let standard = [io::stdin().as_raw_fd(), io::stdout().as_raw_fd(), io::stderr().as_raw_fd()];
    for (saved, standard) in [input, output, errors].into_iter().zip(standard) {
        if is_redirected(standard) {
            nix::unistd::close(number(saved)?)
        } else {
            move_descriptor(number(saved)?, standard)
        }?;
    }
    // This fails only if the user has given the program a terminal of its own.
    let _ = setpgid(nix::unistd::Pid::from_raw(0), nix::unistd::Pid::from_raw(number(group)?));
    SigSet::from(Signal::SIGINT).thread_unblock()?;
    Err(exec(Command::new(program).args(rest))).with_context(|| format!("cannot run {}", program.display()))
}

/// Whether a debugger command, such as `run < input`, has made this descriptor differ from gdb's own.
fn is_redirected(descriptor: RawFd) -> bool {
    let gdb_descriptor = format!("/proc/{}/fd/{descriptor}", getppid());
    Path::new(&gdb_descriptor).exists() && !is_same_file(gdb_descriptor, format!("/proc/self/fd/{descriptor}"))
}
