//! The list of debuggers, and the look-ups over it.

use super::cuda_gdb::CudaGdb;
use super::gdb::Gdb;
use super::interface::{Debugger, DebuggerActivity, InternalBreakpointPurpose};
use super::sanitizer::ComputeSanitizer;
use crate::recording::{DebuggerKind, ProcessRole};
use std::path::Path;

/// In order of preference. cuda-gdb must also come before gdb because its name and its banner contain gdb's.
pub const ALL: [&dyn Debugger; 3] = [&CudaGdb, &Gdb, &ComputeSanitizer];

/// `None` for a tracer that dbgprof knows nothing about.
pub fn by_kind(kind: DebuggerKind) -> Option<&'static dyn Debugger> {
    ALL.into_iter().find(|debugger| debugger.kind() == kind)
}

pub fn by_executable(executable: &Path) -> Option<&'static dyn Debugger> {
    let file_name = executable.file_name()?.to_string_lossy();
    ALL.into_iter().find(|debugger| debugger.is_executable(&file_name))
}

/// The debugger that prints `banner` for `--version`, and its name with that version.
pub fn by_banner(banner: &str) -> Option<(&'static dyn Debugger, String)> {
    ALL.into_iter().find_map(|debugger| Some((debugger, debugger.version_in(banner)?)))
}

/// See [`Debugger::helper_role`].
pub fn helper_role(name: &str, is_injected: bool) -> Option<ProcessRole> {
    ALL.into_iter().find_map(|debugger| debugger.helper_role(name, is_injected))
}

pub fn is_injection_variable(name: &str) -> bool {
    ALL.into_iter().any(|debugger| debugger.is_injection_variable(name))
}

/// All runs of a recording share its stacks, so a stack is read with what is known of every debugger.
pub fn internal_breakpoint_in(function: &str) -> Option<InternalBreakpointPurpose> {
    ALL.into_iter().find_map(|debugger| debugger.internal_breakpoint_in(function))
}

/// See [`Debugger::activity_in`].
pub fn activity_in(functions: &[&str], modules: &[&str]) -> DebuggerActivity {
    ALL.into_iter().map(|debugger| debugger.activity_in(functions, modules)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_debuggers_by_their_executables() {
        let kind = |path| by_executable(Path::new(path)).map(Debugger::kind);
        assert_eq!(kind("/usr/bin/gdb"), Some(DebuggerKind::Gdb));
        assert_eq!(kind("/opt/x86_64-linux-gnu-gdb"), Some(DebuggerKind::Gdb));
        assert_eq!(kind("/cuda/bin/cuda-gdb-python3.12-tui"), Some(DebuggerKind::CudaGdb));
        assert_eq!(kind("/cuda/bin/compute-sanitizer"), Some(DebuggerKind::Sanitizer));
        assert_eq!(kind("/cuda/bin/cuda-gdbserver"), None);
        assert_eq!(kind("/gdb/bin/test_gdb_slow"), None);
    }

    #[test]
    fn reads_the_banners() {
        let version = |banner| by_banner(banner).unwrap().1;
        assert_eq!(version("GNU gdb (Debian 13.1-3) 13.1\nCopyright"), "gdb 13.1");
        assert_eq!(version("NVIDIA (R) cuda-gdb 13.0\nPortions\nBased on GNU gdb 14.2"), "cuda-gdb 13.0");
        assert_eq!(version("NVIDIA (R) CUDA Debugger\n12.1 release\nGNU gdb (GDB) 12.1"), "cuda-gdb 12.1");
        assert_eq!(version("NVIDIA (R) Compute Sanitizer\nVersion 2025.3.1.0 (build 1)"), "compute-sanitizer 2025.3");
        assert!(by_banner("lldb version 17").is_none());
    }
}
