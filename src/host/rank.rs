//! Whether dbgprof is one rank of a parallel job.

pub struct Rank {
    pub variable: &'static str,
    pub number: u32,
}

impl Rank {
    pub fn from_environment() -> Option<Self> {
        ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"]
            .into_iter()
            .find_map(|variable| Some(Self { variable, number: std::env::var(variable).ok()?.parse().ok()? }))
    }
}
