//! The debugger or sanitizer that dbgprof puts a program under, and what the user tells it.

use crate::host::InstalledDebugger;
use anyhow::{Result, bail};

#[derive(Clone, Debug)]
pub struct DebuggerChoice {
    pub debugger: InstalledDebugger,
    /// Given before the program starts. A sanitizer's are options.
    pub commands: Vec<String>,
}

impl DebuggerChoice {
    pub fn new(debugger: InstalledDebugger, commands: Vec<String>) -> Result<Self> {
        let takes_options = !debugger.profile.is_gdb_based();
        match commands.iter().find(|command| command.trim_start().starts_with('-') != takes_options) {
            Some(command) if takes_options => {
                let name = debugger.profile.name();
                bail!("with {name}, --ex takes an option such as '--tool racecheck', not '{command}'")
            }
            Some(option) => bail!("--ex takes a debugger command such as 'break solve', not '{option}'"),
            None => Ok(Self { debugger, commands }),
        }
    }
}
