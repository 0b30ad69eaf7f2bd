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
        let is_sanitizer = debugger.is_sanitizer();
        match commands.iter().find(|command| command.trim_start().starts_with('-') != is_sanitizer) {
            Some(command) if is_sanitizer => {
                bail!("with compute-sanitizer, --ex takes an option such as '--tool racecheck', not '{command}'")
            }
            Some(option) => bail!("--ex takes a debugger command such as 'break solve', not '{option}'"),
            None => Ok(Self { debugger, commands }),
        }
    }
}
