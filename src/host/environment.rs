//! Reads the few environment variables that affect a program's speed. No other variable is ever recorded.

use super::JobRank;
use super::variables::ProcessVariables;
use crate::linux::{Pid, Tid};
use crate::{cuda, debugger};
use std::collections::BTreeMap;

/// The variables that are recorded besides CUDA's own, which are listed in `cuda::variables`.
const SPEED_VARIABLES: [&str; 6] = [
    "GLIBC_TUNABLES",
    "GODEBUG",
    "MALLOC_MMAP_THRESHOLD_",
    "MALLOC_TRIM_THRESHOLD_",
    "OMP_NUM_THREADS",
    "OMP_WAIT_POLICY",
];

/// What dbgprof keeps of the environment with which a process was started.
pub struct RelevantEnvironmentVariables {
    pub speed_variables: BTreeMap<String, String>,
    /// The process has the variables through which compute-sanitizer loads its libraries into a program.
    pub has_sanitizers_variables: bool,
    pub rank: Option<u32>,
    pub dumps_gpu_core: bool,
}

pub fn environment_of(pid: Pid, tid: Tid) -> RelevantEnvironmentVariables {
    let all = ProcessVariables::of(pid, tid);
    let kept = all.pairs().filter(|(name, _)| SPEED_VARIABLES.contains(name) || cuda::variables::ALL.contains(name));
    RelevantEnvironmentVariables {
        rank: JobRank::of(pid, &all).map(|rank| rank.number),
        dumps_gpu_core: all.get(cuda::variables::CORE_DUMP).is_some_and(|value| value != "0"),
        speed_variables: kept.map(|(name, value)| (name.into(), value.into())).collect(),
        has_sanitizers_variables: all.pairs().any(|(name, _)| debugger::is_injection_variable(name)),
    }
}
