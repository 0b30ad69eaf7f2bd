//! The debugger or sanitizer under which dbgprof runs the program, and the user's commands for it.

use crate::host::InstalledDebugger;
use anyhow::{Result, bail};

#[derive(Clone, Debug)]
pub struct DebuggerWithCommands {
    pub debugger: InstalledDebugger,
    /// The commands that the debugger gets before the program starts. For a sanitizer these are command-line options.
    pub commands: Vec<String>,
}

impl DebuggerWithCommands {
    pub fn new(debugger: InstalledDebugger, commands: Vec<String>) -> Result<Self> {
        let takes_options = !debugger.description.is_gdb_based();
        match commands.iter().find(|command| command.trim_start().starts_with('-') != takes_options) {
            Some(command) if takes_options => {
                let name = debugger.description.name();
                bail!("with {name}, --ex takes an option such as '--tool racecheck', not '{command}'")
            }
            Some(option) => bail!("--ex takes a debugger command such as 'break solve', not '{option}'"),
            None => Ok(Self { debugger, commands }),
        }
    }
}
