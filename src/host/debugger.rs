//! Finds a debugger, and makes sure that it starts.

use super::probe::output_of;
use crate::cuda::libraries::TOOLKIT_PROGRAMS;
use crate::debugger::gdb_commands::arguments_for_defaults;
use crate::debugger::{self, Debugger, DebuggerStartMethod};
use anyhow::{Context, Result, anyhow, bail};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct InstalledDebugger {
    /// The name or path as the user gave it.
    pub name: String,
    pub path: PathBuf,
    /// What dbgprof knows about debuggers of this kind.
    pub description: &'static dyn Debugger,
    /// The debugger's kind and version, such as `cuda-gdb 13.0`.
    pub version: String,
    /// The whole output of `--version`.
    pub banner: String,
}

impl InstalledDebugger {
    pub fn find(name: &Path) -> Result<Self> {
        let shown = name.display();
        let path = find_tool(name).ok_or_else(|| match name.components().count() {
            1 => anyhow!("cannot find the debugger {shown} on PATH; install it, or give its path to --under"),
            _ if name.exists() => anyhow!("the debugger {shown} is not an executable file"),
            _ => anyhow!("cannot find the debugger {shown}: there is no such file"),
        })?;
        let (_, answer) = output_of(Command::new(&path).arg("--version"), TIMEOUT)
            .with_context(|| format!("cannot start the debugger {shown}"))?;
        let Some((description, version)) = debugger::by_banner(&answer) else {
            let first_line = answer.lines().find(|line| !line.trim().is_empty()).unwrap_or("nothing");
            bail!("{shown} is no working gdb, cuda-gdb or compute-sanitizer: `{shown} --version` said: {first_line}");
        };
        Ok(Self { name: shown.to_string(), path, description, version, banner: answer.trim_end().into() })
    }

    /// cuda-gdb if it is installed and starts, or else gdb.
    pub fn preferred() -> Option<Self> {
        let mut known = debugger::ALL.into_iter().filter(|debugger| debugger.is_gdb_based());
        known.find_map(|debugger| Self::find(Path::new(debugger.name())).ok())
    }

    /// Asks the debugger which settings a session has without init files.
    pub fn defaults(&self) -> Option<String> {
        let DebuggerStartMethod::GdbBatch(questions) = self.description.start_method() else { return None };
        let output = output_of(Command::new(&self.path).args(arguments_for_defaults(questions)), TIMEOUT);
        output.ok().map(|(_, answer)| answer)
    }
}

/// Looks for a program on PATH, and then in the CUDA toolkit.
pub fn find_tool(name: &Path) -> Option<PathBuf> {
    which::which(name).or_else(|_| which::which_in(name, Some(TOOLKIT_PROGRAMS), ".")).ok()
}
