//! Writes the commands that gdb runs for dbgprof, so that they neither depend on the user's settings nor change them.
//!
//! Numbers in such commands must be hexadecimal, because an init file may change the radix.

use super::gdb::Gdb;
use super::interface::Debugger;
use super::release::Release;
use std::io;

/// `with` and `pipe` came with this release. RHEL 8 has an older one.
const FIRST_RELEASE_WITH_WITH: Release = Release(9, 1);

pub struct GdbScripts<'f> {
    has_with: bool,
    /// Stores a script, and returns its path.
    file_with: &'f mut dyn FnMut(&str) -> io::Result<String>,
}

/// Commands that follow each other. Given on the command line, each runs even if one before it has failed.
pub type Commands = Vec<String>;

impl<'f> GdbScripts<'f> {
    /// `banner` is what the debugger prints for `--version`.
    pub fn new(banner: &str, file_with: &'f mut dyn FnMut(&str) -> io::Result<String>) -> Self {
        let release = Gdb.version_in(banner).and_then(|version| Release::of(Gdb.name(), &version));
        Self { has_with: release.is_none_or(|release| release >= FIRST_RELEASE_WITH_WITH), file_with }
    }

    /// The command that runs this script.
    pub fn source(&mut self, script: &str) -> io::Result<String> {
        Ok(format!("source {}", (self.file_with)(script)?))
    }

    /// Runs a command with a setting changed. An old gdb gives the setting the value `auto` afterwards.
    pub fn with(&self, setting: &str, value: &str, commands: Commands) -> Commands {
        match self.has_with {
            true => commands.iter().map(|command| format!("with {setting} {value} -- {command}")).collect(),
            false => [vec![format!("set {setting} {value}")], commands, vec![format!("set {setting} auto")]].concat(),
        }
    }

    pub fn in_c(&self, commands: Commands) -> Commands {
        self.with("language", "c", commands)
    }

    /// This hides the warning that C is not the selected frame's language.
    fn quietly(&mut self, command: String) -> io::Result<Commands> {
        let commands = self.in_c(vec![command]);
        if self.has_with {
            return Ok(commands.iter().map(|command| format!("pipe {command} | cat > /dev/null")).collect());
        }
        let hide = self.source("set logging file /dev/null\nset logging redirect on\nset logging on\n")?;
        let show = self.source("set logging off\nset logging redirect off\nset logging file gdb.txt\n")?;
        Ok([vec![hide], commands, vec![show]].concat())
    }

    fn in_threads(&mut self, threads: &str, command: &str) -> io::Result<Commands> {
        self.quietly(format!("thread apply {threads} {}{command}", if self.has_with { "-q " } else { "" }))
    }

    /// The focus can be in a kernel, where an address would be the GPU's.
    pub fn on_host(&mut self, command: &str) -> io::Result<Commands> {
        self.in_threads("1", command)
    }

    pub fn in_each_thread(&mut self, script: &str) -> io::Result<Commands> {
        let command = self.source(script)?;
        self.in_threads("all", &command)
    }

    /// Writes a line to a file.
    pub fn mark(&self, file: &str) -> String {
        if self.has_with { format!("pipe echo over | cat > {file}") } else { format!("shell echo over > {file}") }
    }
}
