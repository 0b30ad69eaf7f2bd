//! Tells debuggers, their helpers and their half-started children from the program.

use crate::launch::WRAPPER_COMMAND;
use crate::recording::{DebuggerKind, ProcessRole};
use std::path::Path;

/// By the executable's name: `gdb`, `gdb-multiarch`, `x86_64-linux-gnu-gdb`, `cuda-gdb-python3.12-tui`.
pub fn debugger_kind(executable: &Path) -> Option<DebuggerKind> {
    let name = executable.file_name()?.to_string_lossy();
    if name == "compute-sanitizer" {
        return Some(DebuggerKind::Sanitizer);
    }
    let is_gdb = name.split(['-', '.', ' ']).any(|word| word == "gdb");
    is_gdb.then_some(if name.contains("cuda-gdb") { DebuggerKind::CudaGdb } else { DebuggerKind::Gdb })
}

/// The process that NVIDIA's driver starts beside a debugged program.
pub fn is_agent(name: &str) -> bool {
    name.contains("NvDebugAgent") || name.contains("cudbgprocess")
}

/// What is known of a process when it first appears, or has called `execve`.
pub struct Newcomer<'a> {
    pub executable: &'a Path,
    pub name: &'a str,
    pub arguments: &'a [Vec<u8>],
    pub is_bare_fork: bool,
    pub has_sanitizers_variables: bool,
    /// The role of what forked it, or of what it was before.
    pub origin: Option<ProcessRole>,
}

pub fn role_of(process: &Newcomer) -> ProcessRole {
    let comes_from_debugger = matches!(process.origin, Some(ProcessRole::Debugger(_) | ProcessRole::Starting));
    // gdb starts a program through `sh -c "exec …"`, and under dbgprof through its wrapper too.
    let is_go_between = match process.arguments {
        [_, flag, script, ..] if flag == b"-c" => {
            script.starts_with(b"exec ") && !script.iter().any(|byte| b";&\n".contains(byte))
        }
        [_, command, ..] => command == WRAPPER_COMMAND.as_bytes(),
        _ => false,
    };
    if comes_from_debugger && (process.is_bare_fork || is_go_between) {
        ProcessRole::Starting
    } else if is_agent(process.name)
        || is_agent(&process.executable.to_string_lossy())
        || process.origin == Some(ProcessRole::Helper)
    {
        ProcessRole::Helper
    } else if process.has_sanitizers_variables && process.name.starts_with("TreeLauncher") {
        // It stands between the sanitizer and the program.
        ProcessRole::Debugger(DebuggerKind::Sanitizer)
    } else {
        debugger_kind(process.executable).map_or(ProcessRole::Ordinary, ProcessRole::Debugger)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_debuggers_by_their_executables() {
        let kind = |path| debugger_kind(Path::new(path));
        assert_eq!(kind("/usr/bin/gdb"), Some(DebuggerKind::Gdb));
        assert_eq!(kind("/opt/x86_64-linux-gnu-gdb"), Some(DebuggerKind::Gdb));
        assert_eq!(kind("/cuda/bin/cuda-gdb-python3.12-tui"), Some(DebuggerKind::CudaGdb));
        assert_eq!(kind("/cuda/bin/cuda-gdbserver"), None);
        assert_eq!(kind("/gdb/bin/test_gdb_slow"), None);
    }

    #[test]
    fn a_debuggers_shell_is_not_yet_the_program() {
        let role = |arguments: &[&str], origin| {
            let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_bytes().to_vec()).collect();
            role_of(&Newcomer {
                executable: Path::new("/bin/sh"),
                name: "sh",
                arguments: &arguments,
                is_bare_fork: false,
                has_sanitizers_variables: false,
                origin,
            })
        };
        assert_eq!(role(&["sh", "-c", "exec ./app"], Some(ProcessRole::Starting)), ProcessRole::Starting);
        assert_eq!(role(&["sh", "-c", "exec ./app"], None), ProcessRole::Ordinary);
        assert_eq!(role(&["sh", "-c", "exec 2>&1; ./app"], Some(ProcessRole::Starting)), ProcessRole::Ordinary);
        assert_eq!(role(&["sh", "script"], Some(ProcessRole::Starting)), ProcessRole::Ordinary);
    }
}
