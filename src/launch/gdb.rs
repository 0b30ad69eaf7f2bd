//! Runs the program under gdb or cuda-gdb with nobody at the prompt.

use super::transcript::GdbOutputFileReader;
use super::wrapper::WrapperSetup;
use super::{DebuggerWithCommands, OutputStreams, TargetProgram};
use crate::debugger::DebuggerQueryCommand;
use crate::debugger::gdb_commands::{GdbBatchScript, run_to_the_end};
use crate::host::SharedFile;
use crate::linux::Pid;
use crate::linux::spawn::{ChildJobSignals, ChildSpawner};
use crate::recording::AutomaticRemedy;
use std::io;
use std::process::{Command, Stdio};

pub struct GdbSession {
    pub pid: Pid,
    pub transcript: GdbOutputFileReader,
    _files: Vec<SharedFile>,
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
        let mut path_of_script = |text: &str| io::Result::Ok(scripts.push_mut(SharedFile::with_contents(text)?).path());
        let mut user_commands = Vec::new();
        for command in &under.commands {
            user_commands.push((
                &**command,
                (!command.contains('\n') && !command.ends_with('\\')).then(|| path_of_script(command)).transpose()?,
            ));
        }
        let script = path_of_script(&run_to_the_end())?;
        let (mut transcript, wrapper) = (GdbOutputFileReader::new()?, WrapperSetup::new(program, streams, scripts)?);
        transcript.output.user_commands.clone_from(&under.commands);

        let mut gdb = Command::new(&under.debugger.path);
        gdb.stdin(Stdio::null()).stdout(transcript.writer()?).stderr(transcript.writer()?);
        // gdb starts the wrapper through the shell that SHELL names, with the syntax of a POSIX shell.
        gdb.env("SHELL", "/bin/sh");
        let session = GdbBatchScript {
            user_commands: &user_commands,
            remedy,
            questions,
            exec_wrapper: &wrapper.command,
            script: &script,
        };
        // The path is absolute because an init file may change gdb's folder.
        gdb.args(session.arguments()).arg(std::path::absolute(program.executable())?);
        // Ctrl-C would abort gdb's script, and the job's other signals would end gdb. It would then kill the program without
        // giving it time to exit.
        let pid = spawner.spawn(&mut gdb, ChildJobSignals::Blocked)?;
        drop(wrapper.stdio_copies);
        Ok(Self { pid, transcript, _files: wrapper.files })
    }
}
