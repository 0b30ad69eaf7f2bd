//! Tells the program's processes from those of the debugger and of wrapper scripts.

use crate::recording::{DebuggerKind, Process, ProcessId, ProcessRole, RecordedPythonInfo, Run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoleInRun {
    Program,
    /// The debugger, the script that executed it, and every process that they started other than the program.
    Debugger,
    /// A process that works for the debugger, such as cuda-gdb's NvDebugAgent.
    Helper,
    /// A script that started the debugger. It counts as the program only while it runs.
    Wrapper,
}

pub struct ProcessRoles {
    roles: Vec<RoleInRun>,
    pub debugger: Option<DebuggerKind>,
    pub is_debugged: bool,
}

impl ProcessRoles {
    pub fn of(run: &Run) -> Self {
        let processes = &run.processes;
        let kind = |process: &Process| if let ProcessRole::Debugger(kind) = process.role { Some(kind) } else { None };
        let lineage = |index| {
            std::iter::successors(Some(ProcessId::from_index(index)), |id| processes[id.index()].origin)
                .map(ProcessId::index)
        };
        let mut roles = vec![RoleInRun::Program; processes.len()];
        for (index, debugger) in processes.iter().enumerate().filter(|(_, process)| kind(process).is_some()) {
            // A debugger that the program itself runs is part of the program.
            if lineage(index)
                .any(|ancestor| processes[ancestor].is_debugged() && processes[ancestor].role == ProcessRole::Ordinary)
            {
                continue;
            }
            for ancestor in lineage(index) {
                if processes[ancestor].pid == debugger.pid || run.start.under.is_some() {
                    roles[ancestor] = RoleInRun::Debugger;
                } else if roles[ancestor] == RoleInRun::Program {
                    roles[ancestor] = RoleInRun::Wrapper;
                }
            }
        }
        // A process always comes after its origin in the list, so one pass is enough.
        for (index, process) in processes.iter().enumerate() {
            let origin = process.origin.map(|origin| roles[origin.index()]);
            roles[index] = match process.role {
                ProcessRole::Helper => RoleInRun::Helper,
                ProcessRole::Starting => RoleInRun::Debugger,
                _ if roles[index] != RoleInRun::Program || process.is_debugged() => roles[index],
                _ if origin == Some(RoleInRun::Debugger) || (origin.is_none() && run.start.under.is_some()) => {
                    RoleInRun::Debugger
                }
                _ => RoleInRun::Program,
            };
        }
        let is_debugged = run.start.under.is_some() || processes.iter().any(Process::is_debugged);
        // A debugger that never ran anything is itself the program.
        if !is_debugged {
            roles.fill(RoleInRun::Program);
        }
        Self { roles, debugger: processes.iter().find_map(kind).filter(|_| is_debugged), is_debugged }
    }

    /// Whether the process is the debugger, and not a script or a tool that has the same role.
    pub fn is_debugger_itself(&self, run: &Run, process: ProcessId) -> bool {
        self.role(process) == RoleInRun::Debugger
            && matches!(run.processes[process.index()].role, ProcessRole::Debugger(_))
    }

    /// The file name of the program. If the command is a debugger, that is what its first traced child executed.
    pub fn program_name<'r>(&self, run: &'r Run) -> &'r str {
        let traced = || {
            run.processes.iter().filter(|process| {
                process.is_debugged() && process.role == ProcessRole::Ordinary && run.start.under.is_none()
            })
        };
        let program = traced().next().and_then(|first| traced().rfind(|process| process.pid == first.pid));
        let path = program.map(|process| &process.executable).or(run.start.command.first());
        path.and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }

    /// The Python interpreter of the program's own process. A script that only starts Python, such as a shim of pyenv,
    /// is passed over.
    pub fn python<'r>(&self, run: &'r Run) -> Option<&'r RecordedPythonInfo> {
        let of_program = || run.python.iter().filter(|(id, _)| self.role(**id) == RoleInRun::Program);
        let first =
            (0..run.processes.len()).map(ProcessId::from_index).find(|&id| self.role(id) == RoleInRun::Program)?;
        let pid = run.processes[first.index()].pid;
        of_program().rfind(|(id, _)| run.processes[id.index()].pid == pid).map(|(_, python)| python)
    }

    pub fn role(&self, process: ProcessId) -> RoleInRun {
        self.roles[process.index()]
    }
}
