//! Finds the user's program, and checks it before anything runs.

use super::OutputStreams;
use crate::debugger::gdb_commands;
use crate::recording::{AutomaticRemedy, FileChecksum};
use nix::unistd::{AccessFlags, access};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The two ways in which a program can fail to start. As in a shell, each has its own exit code.
#[derive(Debug, thiserror::Error)]
pub enum ProgramStartError {
    #[error("cannot run {0}: {1}")]
    NotFound(String, String),
    #[error("cannot run {0}: {1}")]
    NotRunnable(String, String),
}

impl ProgramStartError {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::NotFound(..) => 127,
            Self::NotRunnable(..) => 126,
        }
    }

    pub fn from_spawn(name: &OsStr, error: &io::Error) -> Self {
        let name = name.display().to_string();
        match error.kind() {
            io::ErrorKind::NotFound => {
                Self::NotFound(name, "it has gone, or the loader that it names is missing".into())
            }
            _ => Self::NotRunnable(name, error.to_string()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct TargetProgram {
    pub path: PathBuf,
    /// The arguments as the user gave them, with the program's name first.
    pub arguments: Vec<OsString>,
    /// For a script, the interpreter from its `#!` line and at most one argument. It is empty for any other program.
    pub interpreter: Vec<OsString>,
}

impl TargetProgram {
    pub fn find(arguments: Vec<OsString>) -> Result<Self, ProgramStartError> {
        let name = Path::new(arguments.first().map_or(OsStr::new(""), OsString::as_os_str));
        let shown = name.display().to_string();
        let path = if name.as_os_str().as_bytes().contains(&b'/') {
            name.to_owned()
        } else {
            which::which(name).map_err(|_| {
                let hint = if name.is_file() {
                    format!("; for the file in this directory, write ./{shown}")
                } else {
                    String::new()
                };
                ProgramStartError::NotFound(shown.clone(), format!("it is not on PATH{hint}"))
            })?
        };
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(ProgramStartError::NotFound(shown, "there is no such file".into()))
            }
            Err(error) => Err(ProgramStartError::NotRunnable(shown, error.to_string())),
            Ok(file) if !file.is_file() => {
                Err(ProgramStartError::NotRunnable(shown, "it is not a regular file".into()))
            }
            Ok(_) if access(&path, AccessFlags::X_OK).is_err() => {
                Err(ProgramStartError::NotRunnable(shown, "it is not executable; `chmod +x` makes it so".into()))
            }
            Ok(_) => match interpreter_of(&path) {
                interpreter if interpreter.first().is_some_and(|program| !Path::new(program).exists()) => {
                    Err(ProgramStartError::NotFound(shown, format!("its interpreter {:?} is missing", interpreter[0])))
                }
                interpreter => Ok(Self { path, arguments, interpreter }),
            },
        }
    }

    /// The files that the program may need.
    pub fn inputs(&self) -> Vec<&Path> {
        self.arguments[1..].iter().map(Path::new).chain([&*self.path, Path::new("/proc/self/fd/0")]).collect()
    }

    pub fn name(&self) -> &OsStr {
        &self.arguments[0]
    }

    /// Returns the command that runs the program directly. `remedy` has debugger commands only if the program is itself
    /// a debugger.
    pub fn command(&self, remedy: &AutomaticRemedy, OutputStreams([output, errors]): OutputStreams) -> Command {
        let mut command = Command::new(&self.path);
        command.arg0(self.name()).args(gdb_commands::early_commands(&remedy.commands)).args(&self.arguments[1..]);
        command.envs(remedy.environment.iter().cloned()).stdout(output).stderr(errors);
        command
    }

    /// Returns the command that runs the program as `TOOL OPTIONS PROGRAM`.
    pub fn command_under(
        &self,
        tool: &Path,
        options: &[String],
        remedy: &AutomaticRemedy,
        OutputStreams([output, errors]): OutputStreams,
    ) -> Command {
        let mut command = Command::new(tool);
        command.args(options).args(self.for_debugger());
        command.envs(remedy.environment.iter().cloned()).stdout(output).stderr(errors);
        command
    }

    /// The file that a debugger must load.
    pub(super) fn executable(&self) -> &Path {
        self.interpreter.first().map_or(&self.path, Path::new)
    }

    /// The arguments that the executable gets in a run alone, with its name first.
    pub(super) fn final_arguments(&self) -> impl Iterator<Item = &OsStr> {
        let name = self.interpreter.first().map_or(self.name(), OsString::as_os_str);
        [name].into_iter().chain(self.for_debugger().skip(1))
    }

    /// `None` if the program's file cannot be read.
    pub fn checksum(&self) -> Option<FileChecksum> {
        let mut reader = flate2::CrcReader::new(std::fs::File::open(&self.path).ok()?);
        io::copy(&mut reader, &mut io::sink()).ok()?;
        Some(FileChecksum(reader.crc().sum()))
    }

    /// Returns the executable that a debugger must load, followed by its arguments.
    fn for_debugger(&self) -> impl Iterator<Item = &OsStr> {
        let interpreter = self.interpreter.iter().map(OsString::as_os_str);
        interpreter.chain([self.path.as_os_str()]).chain(self.arguments[1..].iter().map(OsString::as_os_str))
    }
}

fn interpreter_of(path: &Path) -> Vec<OsString> {
    const LONGEST_FIRST_LINE: u64 = 256;
    let mut head = Vec::new();
    // A file that can be executed but not read is not a script.
    let _ = std::fs::File::open(path).and_then(|file| file.take(LONGEST_FIRST_LINE).read_to_end(&mut head));
    let Some(line) = head.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next()) else {
        return Vec::new();
    };
    // The kernel keeps a carriage return in the interpreter's name. It is kept here too, so that it shows in the error
    // message.
    let words = line.trim_ascii_start().splitn(2, |byte| b" \t".contains(byte)).enumerate();
    let words = words.map(|(index, word)| if index == 0 { word } else { word.trim_ascii() });
    words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect()
}
