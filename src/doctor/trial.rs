//! Makes a short trial run of dbgprof on a shell that counts in a loop.

use crate::host::run_to_success;
use crate::recording::{ProcessRole, Run, read_file};
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);
/// This command runs for about a third of a second.
const COUNTING_SHELL: [&str; 3] = ["/bin/sh", "-c", "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done"];

/// Samples the shell. `tool` is a command line, such as a debugger's, to which the shell's command line is appended.
pub fn run(tool: &[&OsStr]) -> Result<Run> {
    let file = tempfile::NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
    let mut dbgprof = Command::new("/proc/self/exe");
    dbgprof.args(["run", "-q", "--sampler", "ptrace", "-o"]).arg(file.path()).arg("--").args(tool).args(COUNTING_SHELL);
    // The debugger must not wait for a debuginfod server.
    run_to_success(dbgprof.env_remove("DEBUGINFOD_URLS"), TIMEOUT)?;
    read_file(file.as_file())?.runs.pop().context("it made no run")
}

/// Whether any stack was taken from the shell while it was running.
pub fn has_running_stacks(run: &Run, is_traced: bool) -> bool {
    run.stack_captures.iter().filter(|capture| capture.stack.is_some()).any(|capture| {
        let process = &run.processes[run.threads[capture.thread.index()].process.index()];
        process.role == ProcessRole::Ordinary && process.traced == is_traced
    })
}
