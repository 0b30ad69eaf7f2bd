//! Whether dbgprof is one rank of a parallel job.

pub const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];

pub struct Rank {
    pub variable: &'static str,
    pub number: u32,
}

impl Rank {
    pub fn from_environment() -> Option<Self> {
        RANK_VARIABLES
            .into_iter()
            .find_map(|variable| Some(Self { variable, number: std::env::var(variable).ok()?.parse().ok()? }))
    }
}
