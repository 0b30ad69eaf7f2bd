//! The calls of the CUDA runtime API and the driver API, by name.

use serde::Serialize;

/// The kind of CUDA call that time was spent in, going by the outermost such call on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CudaPath {
    Launch,
    Copy,
    Memory,
    Sync,
    Setup,
    Other,
    /// The stack holds no CUDA call.
    None,
}

/// The part of an API call's name that both APIs share: `LaunchKernel` for `cudaLaunchKernel` and `cuLaunchKernel_ptsz`.
/// `None` if the name does not have the form of an API call.
pub fn stem(name: &str) -> Option<&str> {
    let name = name.trim_start_matches('_');
    let stem = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cu"))?;
    // A version (`_v2`), the per-thread stream (`_ptsz`) or template arguments can follow the stem.
    stem.split(['_', '<']).next().filter(|stem| stem.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// `None` for a stem that belongs to no path in particular.
pub fn path_of(stem: &str) -> Option<CudaPath> {
    const LAUNCHES: [&str; 14] = [
        "Launch",
        "LaunchKernel",
        "LaunchKernelEx",
        "LaunchKernelExC",
        "LaunchCooperativeKernel",
        "LaunchCooperativeKernelMultiDevice",
        "LaunchGrid",
        "LaunchGridAsync",
        "GraphLaunch",
        "PushCallConfiguration",
        "PopCallConfiguration",
        "ConfigureCall",
        "SetupArgument",
        "GetKernel",
    ];
    const MEMORY: [&str; 14] = [
        "Malloc",
        "Free",
        "HostAlloc",
        "HostRegister",
        "HostUnregister",
        "MemAlloc",
        "MemFree",
        "MemHostAlloc",
        "MemHostRegister",
        "MemHostUnregister",
        "MemCreate",
        "MemRelease",
        "MemMap",
        "MemUnmap",
    ];
    const SETUP: [&str; 16] = [
        "InitDevice",
        "InitModule",
        "DeviceReset",
        "ThreadExit",
        "CtxCreate",
        "CtxDestroy",
        "DevicePrimaryCtxRe",
        "ModuleLoad",
        "ModuleUnload",
        "LibraryLoad",
        "LibraryUnload",
        "LinkAdd",
        "LinkComplete",
        "RegisterF",
        "RegisterVar",
        "UnregisterFatBinary",
    ];
    const WAITED_FOR: [&str; 5] = ["Device", "Stream", "Event", "Ctx", "Thread"];
    let starts = |stems: &[&str]| stems.iter().any(|start| stem.starts_with(start));
    let waited_for = stem.strip_suffix("Synchronize").or_else(|| stem.strip_suffix("Query"));
    Some(match stem {
        _ if LAUNCHES.contains(&stem) => CudaPath::Launch,
        _ if starts(&["Memcpy", "Memset", "MemPrefetch"]) => CudaPath::Copy,
        _ if starts(&MEMORY) => CudaPath::Memory,
        _ if waited_for.is_some_and(|object| WAITED_FOR.contains(&object)) => CudaPath::Sync,
        _ if starts(&SETUP) => CudaPath::Setup,
        "Init" | "SetDevice" | "ModuleGetFunction" => CudaPath::Setup,
        _ => return None,
    })
}

/// Whether the call initializes the driver or creates a context.
pub fn starts_context(stem: &str) -> bool {
    ["Init", "CtxCreate", "DevicePrimaryCtxRetain"].contains(&stem)
}

/// With lazy loading, a module reaches the GPU only when one of its functions is asked for.
pub fn handles_modules(stem: &str) -> bool {
    ["Module", "Library", "KernelGetFunction"].iter().any(|start| stem.starts_with(start))
}

/// Whether the call asks if work on the GPU is done, without waiting for it.
pub fn is_query(name: &str) -> bool {
    name.contains("Query")
}

/// Whether the call only returns the error of an earlier call.
pub fn returns_earlier_error(name: &str) -> bool {
    ["cudaGetLastError", "cudaPeekAtLastError"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_both_apis() {
        let path = |name| stem(name).and_then(path_of);
        assert_eq!(path("cudaLaunchKernel<char>"), Some(CudaPath::Launch));
        assert_eq!(path("__cudaPushCallConfiguration"), Some(CudaPath::Launch));
        assert_eq!(path("cuGraphLaunch_ptsz"), Some(CudaPath::Launch));
        assert_eq!(path("cuMemcpyHtoD_v2"), Some(CudaPath::Copy));
        assert_eq!(path("cudaFreeHost"), Some(CudaPath::Memory));
        assert_eq!(path("cuCtxSynchronize_v2"), Some(CudaPath::Sync));
        assert_eq!(path("cuModuleLoadDataEx"), Some(CudaPath::Setup));
        assert_eq!(path("cudaLaunchHostFunc"), None);
        assert_eq!(stem("cumulate"), None);
    }
}
