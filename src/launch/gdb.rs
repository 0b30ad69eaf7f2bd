//! Runs the program under gdb or cuda-gdb with nobody at the prompt.

use super::Program;
use super::transcript::{EXIT_MARK, SIGNAL_MARK, Transcript};
use super::wrapper::Handover;
use crate::host::InstalledDebugger;
use crate::sys::Pid;
use crate::sys::spawn::{Interrupts, Spawner};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

#[derive(Clone, Debug)]
pub struct Under {
    pub debugger: InstalledDebugger,
    /// Given before the program starts.
    pub commands: Vec<String>,
}

pub struct GdbSession {
    pub pid: Pid,
    pub transcript: Transcript,
    _script: File,
}

impl GdbSession {
    pub fn start(under: &Under, program: &Program, spawner: &Spawner) -> io::Result<Self> {
        let mut script = tempfile::tempfile()?;
        script.write_all(run_to_the_end().as_bytes())?;
        let (transcript, handover) = (Transcript::new()?, Handover::new()?);

        let mut gdb = Command::new(&under.debugger.path);
        gdb.stdin(Stdio::null()).stdout(transcript.writer()?).stderr(transcript.writer()?);
        // gdb quotes the program's arguments for a POSIX shell, and starts it through the one that SHELL names.
        gdb.env("SHELL", "/bin/sh").arg("-batch");
        // Otherwise a batch run refuses a breakpoint in a library that is not loaded yet.
        gdb.args(["-iex", "set breakpoint pending on"]);
        for variable in ["SHELL", "LINES", "COLUMNS"] {
            gdb.arg("-iex").arg(restore(variable));
        }
        gdb.args([
            "-ex",
            "set startup-with-shell on",
            "-ex",
            &format!("set exec-wrapper {}", handover.wrapper_command()),
        ]);
        for command in &under.commands {
            gdb.args(["-ex", command]);
        }
        gdb.args(["-x", &format!("/proc/{}/fd/{}", Pid::own(), script.as_raw_fd())])
            .arg("--args")
            .args(program.for_debugger());
        // Ctrl-C would abort gdb's script, and gdb would kill the program without the grace that it is promised.
        Ok(Self { pid: spawner.spawn(&mut gdb, Interrupts::Blocked)?, transcript, _script: script })
    }
}

/// gdb would pass on its own values of these variables.
fn restore(variable: &str) -> OsString {
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(value) => [format!("set environment {variable}=").into(), value].into_iter().collect(),
        None => format!("unset environment {variable}").into(),
    }
}

/// Continues every stop. It uses no Python, which some builds lack, and no operator, since those are the program's
/// language's. A `--ex` command may already have started the program, or run it to its end.
fn run_to_the_end() -> String {
    format!(
        r#"while $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    if $_thread
      continue
    else
      if $_isvoid($dbgprof_ran)
        set $dbgprof_ran = 1
        run
      else
        continue
      end
    end
  else
    printf "\n{SIGNAL_MARK}%d\n", $_exitsignal
    quit
  end
end
printf "\n{EXIT_MARK}%d\n", $_exitcode
"#
    )
}
