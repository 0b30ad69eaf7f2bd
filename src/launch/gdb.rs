//! Runs the program under gdb or cuda-gdb with nobody at the prompt.

use super::transcript::GdbOutputFileReader;
use super::wrapper::InheritedStdioCopies;
use super::{DebuggerWithCommands, OutputStreams, TargetProgram};
use crate::debugger::DebuggerQueryCommand;
use crate::debugger::gdb_commands::{GdbBatchScript, run_to_the_end};
use crate::recording::AutomaticRemedy;
use crate::sys::Pid;
use crate::sys::spawn::{ChildSigintMask, ChildSpawner};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};

pub struct GdbSession {
    pub pid: Pid,
    pub transcript: GdbOutputFileReader,
    _scripts: Vec<File>,
}

impl GdbSession {
    pub fn start(
        under: &DebuggerWithCommands,
        questions: &[DebuggerQueryCommand],
        program: &TargetProgram,
        remedy: &AutomaticRemedy,
        streams: OutputStreams,
        spawner: &ChildSpawner,
    ) -> io::Result<Self> {
        let mut scripts = Vec::new();
        let mut path_of_script = |text: &str| {
            let mut file = tempfile::tempfile()?;
            file.write_all(text.as_bytes())?;
            let path = format!("/proc/{}/fd/{}", Pid::own(), file.as_raw_fd());
            scripts.push(file);
            io::Result::Ok(path)
        };
        let mut user_commands = Vec::new();
        for command in &under.commands {
            user_commands.push((
                &**command,
                (!command.contains('\n') && !command.ends_with('\\')).then(|| path_of_script(command)).transpose()?,
            ));
        }
        let (mut transcript, stdio_copies) = (GdbOutputFileReader::new()?, InheritedStdioCopies::new(streams)?);
        transcript.output.user_commands.clone_from(&under.commands);

        let mut gdb = Command::new(&under.debugger.path);
        gdb.stdin(Stdio::null()).stdout(transcript.writer()?).stderr(transcript.writer()?);
        // gdb quotes the program's arguments for a POSIX shell, and starts it through the one that SHELL names.
        gdb.env("SHELL", "/bin/sh");
        let session = GdbBatchScript {
            user_commands: &user_commands,
            remedy,
            questions,
            exec_wrapper: &stdio_copies.wrapper_command(),
            script: &path_of_script(&run_to_the_end())?,
        };
        gdb.args(session.arguments()).args(program.for_debugger());
        // SIGINT is blocked because Ctrl-C would abort gdb's script, and gdb would then kill the program without giving
        // it time to exit.
        Ok(Self { pid: spawner.spawn(&mut gdb, ChildSigintMask::Blocked)?, transcript, _scripts: scripts })
    }
}
