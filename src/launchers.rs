//! Tells the user's programs from those that only start them.

use std::path::Path;

const WRAPPERS: [&str; 14] = [
    "sh", "dash", "bash", "zsh", "ksh", "csh", "tcsh", "env", "timeout", "time", "nice", "taskset", "numactl",
    "setpriv",
];
/// In Open MPI 5, `mpirun` starts `prterun`, which is a link to `prte`.
const JOB_LAUNCHERS: [&str; 10] =
    ["mpirun", "mpiexec", "orterun", "orted", "prterun", "prte", "prted", "mpiexec.hydra", "hydra_pmi_proxy", "srun"];

/// Wrappers and launchers have a `main` too, and call `malloc`, but the user does not mean theirs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProgramRole {
    Program,
    Wrapper,
    JobLauncher,
}

impl ProgramRole {
    pub fn of(executable: &Path) -> Self {
        let is_among = |names: &[&str]| names.iter().any(|name| executable.ends_with(name));
        match () {
            () if is_among(&WRAPPERS) => Self::Wrapper,
            () if is_among(&JOB_LAUNCHERS) => Self::JobLauncher,
            () => Self::Program,
        }
    }
}

/// It also knows those that are scripts, and whose executable is therefore an interpreter.
pub fn is_job_launcher(command: &Path) -> bool {
    ProgramRole::of(command) == ProgramRole::JobLauncher || command.ends_with("torchrun")
}
