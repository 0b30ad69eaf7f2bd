//! Tells debuggers, their helpers and their half-started children from the program.

use crate::debugger::{self, Debugger, lldb};
use crate::launch::WRAPPER_COMMAND;
use crate::linux::procfs::{executable, stat_of};
use crate::linux::{Pid, Tid};
use crate::recording::{DebuggerKind, Process, ProcessRole};
use std::path::Path;

/// Whether this is the name of the process that NVIDIA's driver starts beside a debugged program.
pub fn is_cuda_debug_agent(name: &str) -> bool {
    debugger::helper_role(name, false) == Some(ProcessRole::Helper)
}

/// What is known of a process when it first appears, or has called `execve`.
pub struct ProcessRoleClues<'a> {
    pub executable: &'a Path,
    pub name: &'a str,
    pub arguments: &'a [Vec<u8>],
    pub is_fork_without_exec: bool,
    pub has_sanitizers_variables: bool,
    /// The role of the process's parent, or its own role before the `execve`.
    pub origin: Option<ProcessRole>,
}

pub fn role_of(process: &ProcessRoleClues) -> ProcessRole {
    let comes_from_debugger = matches!(process.origin, Some(ProcessRole::Debugger(_) | ProcessRole::Starting));
    // gdb starts a program through `sh -c "exec …"`, and under dbgprof through its wrapper too.
    let is_launch_wrapper = match process.arguments {
        [_, flag, script, ..] if flag == b"-c" => {
            script.starts_with(b"exec ") && !script.iter().any(|byte| b";&\n".contains(byte))
        }
        [_, command, ..] => command == WRAPPER_COMMAND.as_bytes(),
        _ => false,
    };
    if comes_from_debugger && (process.is_fork_without_exec || is_launch_wrapper) {
        ProcessRole::Starting
    } else if is_cuda_debug_agent(process.name)
        || is_cuda_debug_agent(&process.executable.to_string_lossy())
        || process.origin == Some(ProcessRole::Helper)
    {
        ProcessRole::Helper
    } else {
        let is_lldb = process.executable.file_name().is_some_and(|name| lldb::is_executable(&name.to_string_lossy()));
        let kind = debugger::by_executable(process.executable).map(Debugger::kind);
        let by_executable = kind.or(is_lldb.then_some(DebuggerKind::Other)).map(ProcessRole::Debugger);
        debugger::helper_role(process.name, process.has_sanitizers_variables)
            .or(by_executable)
            .unwrap_or(ProcessRole::Ordinary)
    }
}

/// Whether the process is a debugger that traces with ptrace and can make calls for dbgprof.
pub fn is_gdb_based(role: ProcessRole) -> bool {
    matches!(role, ProcessRole::Debugger(kind) if debugger::by_kind(kind).is_some_and(Debugger::is_gdb_based))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TracerRole {
    Debugger,
    /// The tracer and its tracee are copies of one program, which has forked. LeakSanitizer holds the program's threads in this
    /// way while it looks for leaks, and so do some crash reporters.
    PartOfProgram,
}

pub fn role_of_tracer(tracer: Tid, tracee: &Process) -> TracerRole {
    // /proc has a folder for each thread's id too.
    let tracers_folder = Pid(tracer.0);
    let is_fork = |pid| stat_of(pid).is_some_and(|stat| stat.is_fork_without_exec);
    let has_same_executable =
        executable(tracers_folder, tracer).is_some_and(|path| path.to_string_lossy() == tracee.executable);
    if tracee.role == ProcessRole::Ordinary && has_same_executable && (is_fork(tracers_folder) || is_fork(tracee.pid)) {
        TracerRole::PartOfProgram
    } else {
        TracerRole::Debugger
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_debuggers_shell_is_not_yet_the_program() {
        let role = |arguments: &[&str], origin| {
            let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_bytes().to_vec()).collect();
            role_of(&ProcessRoleClues {
                executable: Path::new("/bin/sh"),
                name: "sh",
                arguments: &arguments,
                is_fork_without_exec: false,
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
