//! Tells the user's programs from those that only start them.

use std::path::Path;

const WRAPPERS: [&str; 14] = [
    "sh", "dash", "bash", "zsh", "ksh", "csh", "tcsh", "env", "timeout", "time", "nice", "taskset", "numactl",
    "setpriv",
];
const JOB_LAUNCHERS: [&str; 7] =
    ["mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra", "hydra_pmi_proxy", "srun"];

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
