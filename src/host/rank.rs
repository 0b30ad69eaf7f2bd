//! Tells from environment variables whether a process is one rank of a parallel job.

use std::io::IsTerminal;

/// torchrun's rank. The name is so common that it counts only beside the number of ranks.
const TORCHRUN_RANK: &str = "RANK";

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
}

impl JobRank {
    pub fn from_environment() -> Option<Self> {
        let rank = Self::from_variables(|variable| std::env::var(variable).ok())?;
        // The shell of `srun -n 4 --pty bash` is task 0 of four, but what its user starts there runs alone.
        let is_in_shell = rank.number == 0
            && rank.variable != TORCHRUN_RANK
            && std::env::var_os("SLURM_PTY_PORT").is_some()
            && std::io::stdin().is_terminal();
        Some(Self { has_peers: rank.has_peers && !is_in_shell, ..rank })
    }

    pub(super) fn from_variables(value_of: impl Fn(&'static str) -> Option<String>) -> Option<Self> {
        let number = |variable| value_of(variable)?.trim().parse::<u32>().ok();
        let ranks = RANK_VARIABLES.into_iter().filter_map(|(variable, sizes)| {
            let (number, size) = (number(variable)?, sizes.iter().find_map(|size| number(size)));
            let has_peers = number > 0 || size > Some(1);
            (variable != TORCHRUN_RANK || size.is_some()).then_some(Self { variable, number, has_peers })
        });
        ranks.min_by_key(|rank| !rank.has_peers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(variables: &str) -> Option<(u32, bool)> {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let rank = JobRank::from_variables(|wanted| Some(pairs.clone().find(|(name, _)| *name == wanted)?.1.into()))?;
        Some((rank.number, rank.has_peers))
    }

    #[test]
    fn a_rank_has_peers_if_any_launcher_shows_one() {
        assert_eq!(rank("SLURM_PROCID=0 SLURM_NTASKS=8"), Some((0, false)));
        assert_eq!(rank("PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"), Some((0, false)));
        assert_eq!(rank("PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2"), Some((0, true)));
        assert_eq!(rank("PMIX_RANK=3"), Some((3, true)));
        assert_eq!(rank("PALS_RANKID=0 PALS_LOCAL_SIZE=4"), Some((0, true)));
        assert_eq!(rank("FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2 SLURM_PROCID=0"), Some((0, true)));
        assert_eq!(rank("RANK=5 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2"), Some((5, true)));
        assert_eq!(rank("RANK=5"), None);
    }
}
