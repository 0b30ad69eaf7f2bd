//! Runs the program under gdb or cuda-gdb with nobody at the prompt.

use super::transcript::{EXIT_MARK, SIGNAL_MARK, TOPIC_MARK, Transcript};
use super::wrapper::Handover;
use super::{DebuggerChoice, OutputStreams, Program};
use crate::host::SETTINGS_QUESTIONS;
use crate::recording::{DebuggerQuery, RemedySettings};
use crate::sys::Pid;
use crate::sys::spawn::{ChildInterruptMask, Spawner};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

pub struct GdbSession {
    pub pid: Pid,
    pub transcript: Transcript,
    _script: File,
}

impl GdbSession {
    pub fn start(
        under: &DebuggerChoice,
        program: &Program,
        change: &RemedySettings,
        streams: OutputStreams,
        spawner: &Spawner,
    ) -> io::Result<Self> {
        let mut script = tempfile::tempfile()?;
        script.write_all(run_to_the_end().as_bytes())?;
        let (transcript, handover) = (Transcript::new()?, Handover::new(streams)?);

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
        // A remedy must hold while the symbols load, and again after the user's own commands.
        gdb.args(change.commands.iter().flat_map(|command| ["-iex", command]));
        let environment = change.environment.iter().map(|(name, value)| format!("set environment {name}={value}"));
        for command in under.commands.iter().chain(&change.commands).cloned().chain(environment) {
            gdb.arg("-ex").arg(command);
        }
        // Otherwise a child's end would pass for the program's.
        gdb.args(["-ex", "set follow-fork-mode parent", "-ex", "set detach-on-fork on"]);
        ask(&mut gdb, DebuggerQuery::Settings, &SETTINGS_QUESTIONS);
        gdb.args(["-x", &format!("/proc/{}/fd/{}", Pid::own(), script.as_raw_fd())]);
        ask(&mut gdb, DebuggerQuery::Breakpoints, &["info breakpoints"]);
        ask(&mut gdb, DebuggerQuery::Statistics, &["maint print cuda_stats"]);
        gdb.arg("--args").args(program.for_debugger());
        // Ctrl-C would abort gdb's script, and gdb would kill the program without the grace that it is promised.
        Ok(Self { pid: spawner.spawn(&mut gdb, ChildInterruptMask::Blocked)?, transcript, _script: script })
    }
}

/// As `-ex` commands, since an error would end a script, and not every version has every command.
fn ask(gdb: &mut Command, topic: DebuggerQuery, questions: &[&str]) {
    gdb.arg("-ex").arg(format!(r"echo \n{TOPIC_MARK}{topic:?}\n"));
    gdb.args(questions.iter().flat_map(|question| ["-ex", question]))
        .arg("-ex")
        .arg(format!(r"echo \n{TOPIC_MARK}over\n"));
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
        r#"if $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    if $_thread
    else
      run
    end
  end
end
while $_isvoid($_exitcode)
  if $_isvoid($_exitsignal)
    continue
  else
    printf "\n{SIGNAL_MARK}%d\n", $_exitsignal
    loop_break
  end
end
if $_isvoid($_exitsignal)
  printf "\n{EXIT_MARK}%d\n", $_exitcode
end
"#
    )
}
