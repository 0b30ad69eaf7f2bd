//! The environment variables of the CUDA driver that change a program's speed.

pub const CACHE_DISABLE: &str = "CUDA_CACHE_DISABLE";
pub const FORCE_PTX_JIT: &str = "CUDA_FORCE_PTX_JIT";
pub const LAUNCH_BLOCKING: &str = "CUDA_LAUNCH_BLOCKING";
pub const MODULE_LOADING: &str = "CUDA_MODULE_LOADING";

pub const ALL: [&str; 4] = [CACHE_DISABLE, FORCE_PTX_JIT, LAUNCH_BLOCKING, MODULE_LOADING];

/// The driver dumps the GPU's state at a device exception, and aborts the program. It costs nothing before that.
pub const CORE_DUMP: &str = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";

pub fn are_launches_blocking(variables: &std::collections::BTreeMap<String, String>) -> bool {
    variables.get(LAUNCH_BLOCKING).is_some_and(|value| value == "1")
}
