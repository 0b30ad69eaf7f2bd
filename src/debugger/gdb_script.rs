//! Writes the commands that gdb runs for dbgprof, so that they neither depend on the user's settings nor change them.
//!
//! Numbers in such commands must be hexadecimal, because an init file may change the radix.

use super::gdb::Gdb;
use super::interface::Debugger;
use super::release::Release;
use std::io;

/// `with` and `pipe` came with this release. RHEL 8 has an older one.
const FIRST_RELEASE_WITH_WITH: Release = Release(9, 1);

const FIRST_RELEASE_WITH_LOGGING_ENABLED: Release = Release(12, 1);

const FIRST_RELEASE_WITH_FORCED_CONDITIONS: Release = Release(11, 1);

const FIRST_RELEASE_WITH_HYPHENS_IN_UNWIND: Release = Release(15, 1);

pub struct GdbScripts<'f> {
    pub has_with: bool,
    pub has_forced_conditions: bool,
    /// The command that turns logging on or off.
    logging_switch: &'static str,
    unwind_setting: &'static str,
    /// Stores a script, and returns its path.
    file_with: &'f mut dyn FnMut(&str) -> io::Result<String>,
}

/// Commands that follow each other. Given on the command line, each runs even if one before it has failed.
pub type Commands = Vec<String>;

impl<'f> GdbScripts<'f> {
    /// `banner` is what the debugger prints for `--version`.
    pub fn new(banner: &str, file_with: &'f mut dyn FnMut(&str) -> io::Result<String>) -> Self {
        let release = Gdb.version_in(banner).and_then(|version| Release::of(Gdb.name(), &version));
        let is_from = |first| release.is_none_or(|release| release >= first);
        let logging_switch =
            if is_from(FIRST_RELEASE_WITH_LOGGING_ENABLED) { "set logging enabled" } else { "set logging" };
        Self {
            has_with: is_from(FIRST_RELEASE_WITH_WITH),
            has_forced_conditions: is_from(FIRST_RELEASE_WITH_FORCED_CONDITIONS),
            logging_switch,
            unwind_setting: if is_from(FIRST_RELEASE_WITH_HYPHENS_IN_UNWIND) {
                "unwind-on-signal"
            } else {
                "unwindonsignal"
            },
            file_with,
        }
    }

    /// The command that runs this script.
    pub fn source(&mut self, script: &str) -> io::Result<String> {
        Ok(format!("source {}", (self.file_with)(script)?))
    }

    /// An old gdb cannot change a setting for one command. So these go before and after all others, and give the settings their
    /// values back from what `show` has said.
    pub fn keeping_settings(&mut self, commands: Commands) -> io::Result<Commands> {
        if self.has_with {
            return Ok(commands);
        }
        const AS_COMMANDS: &str = concat!(
            r#"s/.*language is "\([^;"]*\).*/set language \1/p;"#,
            r"s/.*pending breakpoints is \([a-z]*\).*/set breakpoint pending \1/p"
        );
        let (answers, script) = ((self.file_with)("")?, (self.file_with)("")?);
        let ask = self.redirected(&answers, vec!["show language".into(), "show breakpoint pending".into()])?;
        let restore = vec![format!("shell sed -n '{AS_COMMANDS}' {answers} > {script}"), format!("source {script}")];
        Ok([ask, commands, restore].concat())
    }

    /// Runs a command with a setting changed.
    pub fn with(&self, setting: &str, value: &str, commands: Commands) -> Commands {
        match self.has_with {
            true => commands.iter().map(|command| format!("with {setting} {value} -- {command}")).collect(),
            false => [vec![format!("set {setting} {value}")], commands, vec![format!("set {setting} auto")]].concat(),
        }
    }

    /// Runs the program while the debugger tests a condition of dbgprof's. If a function in that faults, the thread is put back
    /// where it was, and does not get the signal.
    pub fn testing_condition(&mut self, command: &str) -> io::Result<String> {
        let (setting, run) = (self.unwind_setting, self.source(&format!("{command}\n"))?);
        match self.has_with {
            true => Ok(format!("with confirm off -- with {setting} on -- {run}")),
            false => self.source(&format!("set {setting} on\n{run}\nset {setting} off\n")),
        }
    }

    pub fn in_c(&self, commands: Commands) -> Commands {
        self.with("language", "c", commands)
    }

    /// An old gdb shows the command's output all the same.
    pub fn hidden(&self, command: String) -> String {
        if self.has_with { format!("pipe {command} | cat > /dev/null") } else { command }
    }

    /// This hides the warning that C is not the selected frame's language.
    fn quietly(&mut self, command: String) -> io::Result<Commands> {
        let commands = self.in_c(vec![command]);
        if self.has_with {
            return Ok(commands.into_iter().map(|command| self.hidden(command)).collect());
        }
        self.redirected("/dev/null", commands)
    }

    /// This is for an old gdb, and ends a log that the user has begun.
    fn redirected(&mut self, file: &str, commands: Commands) -> io::Result<Commands> {
        let hide = self
            .source(&format!("set logging off\nset logging file {file}\nset logging redirect on\nset logging on\n"))?;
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

    /// Copies what the commands print to a file. gdb flushes that even when it crashes.
    pub fn logged(&mut self, file: &str, commands: Commands) -> io::Result<Commands> {
        let switch = self.logging_switch;
        let start = self.with("logging file", file, vec![format!("{switch} on")]).join("\n");
        let (start, end) = (self.source(&start)?, self.source(&format!("{switch} off"))?);
        Ok([vec![start], commands, vec![end]].concat())
    }

    /// Writes a line to a file.
    pub fn mark(&self, file: &str) -> String {
        if self.has_with { format!("pipe echo over | cat > {file}") } else { format!("shell echo over > {file}") }
    }
}
