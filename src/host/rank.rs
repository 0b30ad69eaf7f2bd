//! Tells from environment variables whether a process is one rank of a parallel job.

pub const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];
/// The variables that hold the number of ranks, in the order of `RANK_VARIABLES`. A Slurm batch script has a rank too,
/// but it is in no job step and so has no size.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

pub struct JobRank {
    pub variable: &'static str,
    pub number: u32,
    /// The job is known to have other ranks.
    pub has_peers: bool,
}

impl JobRank {
    pub fn from_environment() -> Option<Self> {
        Self::from_variables(|variable| std::env::var(variable).ok())
    }

    pub(super) fn from_variables(value_of: impl Fn(&'static str) -> Option<String>) -> Option<Self> {
        let number = |variable| value_of(variable)?.parse::<u32>().ok();
        RANK_VARIABLES.into_iter().zip(SIZE_VARIABLES).find_map(|(variable, size)| {
            Some(Self { variable, number: number(variable)?, has_peers: number(size) > Some(1) })
        })
    }
}
