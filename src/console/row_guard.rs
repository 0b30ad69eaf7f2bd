//! Gives the terminal its last row back if dbgprof is killed while the progress line has it.
//!
//! Nothing can run in dbgprof after SIGKILL. So a shell reads a pipe from dbgprof, and prints the last line when the pipe closes.

use crate::sample::spawn_own_helper;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

const SCRIPT: &str = r#"last=; while IFS= read -r line; do last=$line; done; printf %s "$last" >&2"#;

/// One guard serves all runs. It is `None` if the shell cannot be started.
static PIPE_TO_GUARD: LazyLock<Option<ChildStdin>> = LazyLock::new(|| start_guard().ok()?);

fn start_guard() -> io::Result<Option<ChildStdin>> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).env_clear().current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null());
    // In a group of its own, it also outlives a SIGKILL to the whole job.
    shell.process_group(0);
    Ok(spawn_own_helper(&mut shell)?.stdin.take())
}

/// Has `text` written to standard error when dbgprof ends, in place of any earlier text. It must be a single line.
pub fn write_after_dbgprofs_end(text: &str) {
    if let Some(mut pipe) = PIPE_TO_GUARD.as_ref() {
        let _ = pipe.write_all(format!("{text}\n").as_bytes());
    }
}
