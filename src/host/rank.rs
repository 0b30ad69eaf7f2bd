//! Tells from environment variables whether a process is one rank of a parallel job.

use super::variables::ProcessVariables;
use crate::linux::{Pid, procfs};
use std::io::IsTerminal;

/// torchrun's rank. The name is so common that it counts only beside the number of ranks.
const TORCHRUN_RANK: &str = "RANK";

/// A launcher of PyTorch's sets this too. A container that merely has `RANK` in its environment mostly does not.
const LOCAL_RANK: &str = "LOCAL_RANK";

/// The variable with a process's rank, and those that can hold the number of ranks. A launcher comes before those that it can
/// be started by. A Slurm batch script has a rank too, but it is in no job step and so has no size.
pub const RANK_VARIABLES: [(&str, &[&str]); 7] = [
    (TORCHRUN_RANK, &["WORLD_SIZE"]),
    ("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]),
    ("PMI_RANK", &["PMI_SIZE"]),
    ("PALS_RANKID", &["PALS_WORLD_SIZE", "PALS_LOCAL_SIZE"]),
    ("FLUX_TASK_RANK", &["FLUX_JOB_SIZE"]),
    ("PMIX_RANK", &["PMIX_SIZE"]),
    ("SLURM_PROCID", &["SLURM_STEP_NUM_TASKS"]),
];

#[derive(Debug, PartialEq)]
pub struct JobRank {
    pub variable: &'static str,
    pub number: u32,
    /// The job is known to have other ranks.
    pub has_peers: bool,
    /// A container can have the variable without being a rank of this job.
    pub may_be_inherited: bool,
}

impl JobRank {
    pub fn from_environment() -> Option<Self> {
        let rank = Self::of(Pid::own(), &ProcessVariables::of(Pid::own(), Pid::own().main_thread()))?;
        // The shell of `srun -n 4 --pty bash` is task 0 of four, but what its user starts there runs alone.
        let is_in_shell = rank.number == 0
            && rank.variable != TORCHRUN_RANK
            && std::env::var_os("SLURM_PTY_PORT").is_some()
            && std::io::stdin().is_terminal();
        Some(Self { has_peers: rank.has_peers && !is_in_shell, ..rank })
    }

    pub(super) fn of(process: Pid, variables: &ProcessVariables) -> Option<Self> {
        let parent_of = |&pid: &Pid| Some(procfs::stat_of(pid)?.parent);
        let ancestors = std::iter::successors(parent_of(&process), parent_of);
        Self::of_nearest_launcher(variables, ancestors.map(|pid| ProcessVariables::of(pid, pid.main_thread())))
    }

    /// Where launchers disagree, the one that has started the process is right, and the other variables are inherited.
    /// `ancestors` begins with the parent, and is read only in that case.
    fn of_nearest_launcher(own: &ProcessVariables, ancestors: impl Iterator<Item = ProcessVariables>) -> Option<Self> {
        let number = |variable| own.get(variable)?.trim().parse::<u32>().ok();
        let ranks = RANK_VARIABLES.into_iter().filter_map(|(variable, sizes)| {
            let (number, size) = (number(variable)?, sizes.iter().find_map(|size| number(size)));
            let may_be_inherited = variable == TORCHRUN_RANK && own.get(LOCAL_RANK).is_none();
            let has_peers = number > 0 || size > Some(1);
            (variable != TORCHRUN_RANK || size.is_some()).then_some(Self {
                variable,
                number,
                has_peers,
                may_be_inherited,
            })
        });
        let mut ranks: Vec<_> = ranks.collect();
        if ranks.iter().any(|rank| rank.has_peers) {
            ranks.retain(|rank| rank.has_peers);
        }
        if ranks.iter().all(|rank| rank.number == ranks[0].number) {
            return ranks.into_iter().next();
        }
        let ancestors: Vec<_> = ancestors.collect();
        ranks.into_iter().min_by_key(|rank| {
            let has_it_too = |ancestor: &&ProcessVariables| ancestor.get(rank.variable) == own.get(rank.variable);
            (ancestors.iter().take_while(has_it_too).count(), rank.may_be_inherited)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The variables of a process, and then after each `<` those of its parent.
    fn rank(family: &str) -> Option<(u32, bool)> {
        let mut processes = family.split(" < ").map(|variables| ProcessVariables(variables.replace(' ', "\0").into()));
        let rank = JobRank::of_nearest_launcher(&processes.next()?, processes)?;
        Some((rank.number, rank.has_peers))
    }

    #[test]
    fn an_inherited_rank_gives_way_to_that_of_the_nearer_launcher() {
        let (pod, mpi) = ("RANK=0 WORLD_SIZE=2 LOCAL_RANK=0", "OMPI_COMM_WORLD_RANK=3");
        assert_eq!(rank(&format!("{pod} {mpi} < {pod}")), Some((3, true)));
        assert_eq!(rank(&format!("{pod} {mpi} < {mpi}")), Some((0, true)));
        assert_eq!(rank(&format!("RANK=0 WORLD_SIZE=2 {mpi}")), Some((3, true)));
    }

    #[test]
    fn a_rank_has_peers_if_any_launcher_shows_one() {
        assert_eq!(rank("SLURM_PROCID=0 SLURM_NTASKS=8"), Some((0, false)));
        assert_eq!(rank("PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"), Some((0, false)));
        assert_eq!(rank("PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2"), Some((0, true)));
        assert_eq!(rank("PMIX_RANK=3"), Some((3, true)));
        assert_eq!(rank("PALS_RANKID=0 PALS_LOCAL_SIZE=4"), Some((0, true)));
        assert_eq!(rank("FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2 SLURM_PROCID=0"), Some((0, true)));
        assert_eq!(rank("RANK=5 LOCAL_RANK=1 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2"), Some((5, true)));
        assert_eq!(rank("RANK=5"), None);
    }
}
