//! A short run of dbgprof itself, on a shell that counts.

use crate::host::run_to_success;
use crate::recording::{ProcessRole, Run, read_file};
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);
/// About a third of a second.
const COUNTING: [&str; 3] = ["/bin/sh", "-c", "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done"];

/// `tool` is a command line that the shell's is appended to.
pub fn run(tool: &[&OsStr]) -> Result<Run> {
    let file = tempfile::NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
    let mut dbgprof = Command::new("/proc/self/exe");
    dbgprof.args(["run", "-q", "--sampler", "ptrace", "-o"]).arg(file.path()).arg("--").args(tool).args(COUNTING);
    // Nothing must wait for a server.
    run_to_success(dbgprof.env_remove("DEBUGINFOD_URLS"), PATIENCE)?;
    read_file(file.as_file())?.runs.pop().context("it made no run")
}

/// Whether the shell gave stacks while it ran.
pub fn has_running_stacks(run: &Run, is_traced: bool) -> bool {
    run.stack_captures.iter().filter(|catch| catch.stack.is_some()).any(|catch| {
        let process = &run.processes[run.threads[catch.thread.index()].process.index()];
        process.role == ProcessRole::Ordinary && process.traced == is_traced
    })
}
