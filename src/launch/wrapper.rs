//! gdb's `exec-wrapper`, which is dbgprof itself and runs for a moment between gdb's shell and the program.
//!
//! gdb runs without a terminal and writes to a file, and its init files may set other arguments or another folder. The wrapper
//! gives the program what it has when it runs alone: its arguments, its folder, its three standard descriptors, the terminal's
//! process group, and the job's signals.

use super::{OutputStreams, TargetProgram};
use crate::host::{InheritedDescriptor, SharedFile};
use crate::linux::signals::job_signals;
use crate::linux::spawn::{exec, move_descriptor};
use crate::platform::is_same_file;
use anyhow::{Context, Result, bail};
use nix::unistd::{getpgrp, getppid, setpgid};
use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// The hidden subcommand that runs the wrapper.
pub const WRAPPER_COMMAND: &str = "exec-wrapper";

/// What the wrapper needs. The files must stay open while gdb runs.
pub struct WrapperSetup {
    /// The text for `set exec-wrapper`. It names dbgprof through /proc, so it needs no quoting and works if the binary is replaced.
    pub command: String,
    pub files: Vec<SharedFile>,
    /// These may be dropped once gdb has started.
    pub stdio_copies: [InheritedDescriptor; 3],
}

impl WrapperSetup {
    /// `files` are gdb's other files, which the program must not inherit.
    pub fn new(
        program: &TargetProgram,
        OutputStreams([output, errors]): OutputStreams,
        mut files: Vec<SharedFile>,
    ) -> io::Result<Self> {
        let folder = std::env::current_dir().unwrap_or(".".into());
        let words: Vec<_> =
            [folder.as_os_str()].into_iter().chain(program.final_arguments()).map(OsStr::as_bytes).collect();
        let invocation = files.push_mut(SharedFile::with_contents(words.join(&0))?).path();
        let own_file = File::options().read(true).custom_flags(libc::O_PATH).open("/proc/self/exe")?;
        let dbgprof = files.push_mut(SharedFile::of(own_file)?).path();
        let stdio_copies = [
            InheritedDescriptor::copy_of(io::stdin())?,
            InheritedDescriptor::copy_of(output)?,
            InheritedDescriptor::copy_of(errors)?,
        ];
        let inherited = stdio_copies.iter().chain(files.iter().flat_map(|file| &file.inherited));
        let descriptors = inherited.map(|descriptor| descriptor.0.to_string()).collect::<Vec<_>>().join(",");
        let command = format!("{dbgprof} {WRAPPER_COMMAND} {} {invocation} {descriptors}", getpgrp());
        Ok(Self { command, files, stdio_copies })
    }
}

/// Replaces the wrapper with the program. `arguments` are those that follow the subcommand.
pub fn become_program(arguments: &[OsString]) -> Result<Infallible> {
    let [group, invocation, descriptors, executable, debuggers_arguments @ ..] = arguments else {
        bail!("{WRAPPER_COMMAND} is for dbgprof's own use")
    };
    let invocation = std::fs::read(invocation).context("cannot read the program's arguments")?;
    let words: Vec<_> = invocation.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
    let [folder, name, own_arguments @ ..] = &words[..] else { bail!("the program's arguments are incomplete") };
    let mut program = Command::new(executable);
    program.arg0(name).args(own_arguments);
    if !is_same_file(folder, ".") {
        program.current_dir(folder).env("PWD", folder);
    }
    if !debuggers_arguments.is_empty() {
        let _ = writeln!(
            io::stderr(),
            "dbgprof: the program gets its own arguments and not the debugger's, so that both runs do the same"
        );
    }
    restore_descriptors(&descriptors.to_string_lossy().split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?)?;
    // This fails only if the user has given the program a terminal of its own.
    let _ = setpgid(nix::unistd::Pid::from_raw(0), nix::unistd::Pid::from_raw(group.to_string_lossy().parse()?));
    job_signals().thread_unblock()?;
    Err(exec(&mut program)).with_context(|| format!("cannot run {}", executable.display()))
}

/// The first three take the places of the standard descriptors, and the others are closed.
fn restore_descriptors(inherited: &[RawFd]) -> nix::Result<()> {
    let mut standard = [io::stdin().as_raw_fd(), io::stdout().as_raw_fd(), io::stderr().as_raw_fd()].into_iter();
    inherited.iter().try_for_each(|&descriptor| match standard.next().filter(|&standard| !is_redirected(standard)) {
        Some(standard) => move_descriptor(descriptor, standard),
        None => nix::unistd::close(descriptor),
    })
}

/// Whether a debugger command, such as `run < input`, has made this descriptor differ from gdb's own.
fn is_redirected(descriptor: RawFd) -> bool {
    let gdb_descriptor = format!("/proc/{}/fd/{descriptor}", getppid());
    Path::new(&gdb_descriptor).exists() && !is_same_file(gdb_descriptor, format!("/proc/self/fd/{descriptor}"))
}
