//! Finds a debugger, and makes sure that it starts.

use super::probe::output_of;
use anyhow::{Context, Result, anyhow, bail};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// Where the CUDA toolkit is, often without being on PATH.
const TOOLKIT: &str = "/usr/local/cuda/bin";

/// Commands that show the settings which remedies change. A debugger that lacks one answers with an error.
pub const SETTINGS_QUESTIONS: [&str; 4] =
    ["show cuda", "show auto-solib-add", "show debuginfod enabled", "show index-cache enabled"];
const SANITIZER: &str = "compute-sanitizer";
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct InstalledDebugger {
    /// As the user gave it.
    pub name: String,
    pub path: PathBuf,
    /// Such as `cuda-gdb 13.0`.
    pub version: String,
    /// All that `--version` said.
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
        let (_, answer) = output_of(Command::new(&path).arg("--version"), PATIENCE)
            .with_context(|| format!("cannot start the debugger {shown}"))?;
        let Some(version) = version_in(&answer) else {
            let said = answer.lines().find(|line| !line.trim().is_empty()).unwrap_or("nothing");
            bail!("{shown} is no working gdb, cuda-gdb or compute-sanitizer: `{shown} --version` said: {said}");
        };
        Ok(Self { name: shown.to_string(), path, version, banner: answer.trim_end().into() })
    }

    pub fn is_sanitizer(&self) -> bool {
        self.version.starts_with(SANITIZER)
    }

    /// The settings of a session without init files.
    pub fn defaults(&self) -> Option<String> {
        let questions = SETTINGS_QUESTIONS.iter().flat_map(|question| ["-ex", question]);
        output_of(Command::new(&self.path).args(["-nx", "-batch"]).args(questions), PATIENCE)
            .ok()
            .map(|(_, answer)| answer)
    }
}

/// On PATH, or else in the CUDA toolkit.
pub fn find_tool(name: &Path) -> Option<PathBuf> {
    which::which(name).or_else(|_| which::which_in(name, Some(TOOLKIT), ".")).ok()
}

pub fn version_in(banner: &str) -> Option<String> {
    let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let lines = || banner.lines();
    if lines().any(|line| line.starts_with("NVIDIA (R) Compute Sanitizer")) {
        let number = lines().find_map(|line| line.strip_prefix("Version ")?.split(' ').next());
        let release = number.map(|number| number.split('.').take(2).collect::<Vec<_>>().join("."));
        return Some(release.map_or(SANITIZER.into(), |release| format!("{SANITIZER} {release}")));
    }
    if let Some(at) = lines()
        .position(|line| line.starts_with("NVIDIA (R)") && (line.contains("cuda-gdb") || line.contains("Debugger")))
    {
        // Older releases give the number a line of its own.
        let number = lines().skip(at).take(2).flat_map(str::split_whitespace).find(is_number);
        return Some(number.map_or("cuda-gdb".into(), |number| format!("cuda-gdb {number}")));
    }
    let number = lines().find(|line| line.starts_with("GNU gdb"))?.split_whitespace().rfind(is_number);
    Some(number.map_or("gdb".into(), |number| format!("gdb {number}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_banners() {
        let version = |banner| version_in(banner).unwrap();
        assert_eq!(version("GNU gdb (Debian 13.1-3) 13.1\nCopyright"), "gdb 13.1");
        assert_eq!(version("NVIDIA (R) cuda-gdb 13.0\nPortions\nBased on GNU gdb 14.2"), "cuda-gdb 13.0");
        assert_eq!(version("NVIDIA (R) CUDA Debugger\n12.1 release\nGNU gdb (GDB) 12.1"), "cuda-gdb 12.1");
        assert_eq!(version("NVIDIA (R) Compute Sanitizer\nVersion 2025.3.1.0 (build 1)"), "compute-sanitizer 2025.3");
        assert_eq!(version_in("lldb version 17"), None);
    }
}
