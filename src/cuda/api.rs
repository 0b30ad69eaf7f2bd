//! The calls of the CUDA runtime API and the driver API, by name.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// The kind of CUDA call that time was spent in, going by the outermost such call on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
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

/// The path of each function in `api_functions.txt`.
static PATHS: LazyLock<FxHashMap<&str, CudaPath>> = LazyLock::new(|| {
    let (mut paths, mut path) = (FxHashMap::default(), CudaPath::Other);
    let lines = include_str!("api_functions.txt").lines().filter(|line| !line.starts_with('#'));
    for word in lines.flat_map(str::split_whitespace) {
        match word.strip_prefix('[').and_then(|heading| heading.strip_suffix(']')) {
            Some(heading) => path = serde_json::from_value(heading.into()).expect("each heading is a path"),
            None => _ = paths.insert(word, path),
        }
    }
    paths
});

/// The name under which a function is documented: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`, and `cudaMalloc` for
/// `cudaMalloc<float>`.
pub fn documented_name(symbol: &str) -> &str {
    let name = symbol.split('<').next().unwrap_or(symbol);
    let name = ["_ptsz", "_ptds", "_helper"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let is_version = |(_, number): &(&str, &str)| number.parse::<u32>().is_ok();
    name.rsplit_once("_v").filter(is_version).map_or(name, |(unversioned, _)| unversioned)
}

/// `None` unless the symbol is a function of the real API. A user's own `cudaFreeBuffers` is not.
pub fn path_of(symbol: &str) -> Option<CudaPath> {
    has_api_form(symbol).then(|| PATHS.get(documented_name(symbol)).copied())?
}

/// Whether the name looks like that of an API function. Inside NVIDIA's code, that is enough to know one which is newer
/// than the table.
pub fn has_api_form(symbol: &str) -> bool {
    stem(symbol).is_some()
}

/// The part of an API function's name that both APIs share: `LaunchKernel` for `cudaLaunchKernel` and `cuLaunchKernel`.
fn stem(symbol: &str) -> Option<&str> {
    let name = symbol.trim_start_matches('_');
    let stem = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cu"))?;
    stem.starts_with(|c: char| c.is_ascii_uppercase()).then(|| documented_name(stem))
}

/// Whether the API function initializes the driver or creates a context.
pub fn starts_context(symbol: &str) -> bool {
    stem(symbol).is_some_and(|stem| ["Init", "CtxCreate", "DevicePrimaryCtxRetain"].contains(&stem))
}

/// Whether the API function can load or unload a module. With lazy loading, a module reaches the GPU only when one of
/// its functions is asked for.
pub fn handles_modules(symbol: &str) -> bool {
    let starts = ["Module", "Library", "KernelGetFunction", "FuncLoad"];
    stem(symbol).is_some_and(|stem| starts.iter().any(|start| stem.starts_with(start)))
}

pub fn unloads_module(symbol: &str) -> bool {
    stem(symbol).is_some_and(|stem| ["ModuleUnload", "LibraryUnload"].contains(&stem))
}

/// Whether the API function asks if work on the GPU is done, without waiting for it.
pub fn is_query(symbol: &str) -> bool {
    documented_name(symbol).ends_with("Query")
}

/// Whether the API function only returns the error of an earlier call.
pub fn returns_earlier_error(symbol: &str) -> bool {
    ["cudaGetLastError", "cudaPeekAtLastError"].contains(&symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_both_apis() {
        let expected = [
            (
                CudaPath::Launch,
                "cudaLaunchKernel<char> __cudaPushCallConfiguration __cudaLaunchKernel_helper cuGraphLaunch_ptsz",
            ),
            (CudaPath::Copy, "cuMemcpyHtoD_v2_ptds cudaMemcpyAsync cudaMemset"),
            (CudaPath::Memory, "cudaFreeHost cudaMalloc<float> cuArrayCreate_v2 cuMemAddressReserve"),
            (CudaPath::Sync, "cuCtxSynchronize_v2 cudaExecutionCtxSynchronize cudaEventQuery cudaThreadSynchronize"),
            (CudaPath::Setup, "cuInit cuModuleLoadDataEx cuFuncLoad cuLibraryGetKernel"),
            (CudaPath::Other, "cudaLaunchHostFunc cudaSetDevice cuModuleGetLoadingMode cudaGraphAddMemcpyNode"),
        ];
        for (path, names) in expected {
            names.split(' ').for_each(|name| assert_eq!(path_of(name), Some(path), "{name}"));
        }
    }

    #[test]
    fn a_users_function_with_a_similar_name_is_no_api_function() {
        let names = ["cudaInit", "cudaFreeBuffers", "cudaMemcpyHalo", "cudaMalloc_checked", "_cudaFree", "cumulate"];
        assert_eq!(names.map(path_of), [None; 6]);
    }

    /// scripts/test installs NVIDIA's libcudart and the link-time stub of libcuda, which has all of the driver's exports.
    #[test]
    #[ignore = "needs CUDA's libraries"]
    fn every_export_of_the_real_libraries_is_in_the_table() {
        let toolkit = std::env::var("DBGPROF_CUDA_LIBRARIES").expect("scripts/test sets DBGPROF_CUDA_LIBRARIES");
        for library in ["libcudart.so.13", "stubs/libcuda.so"] {
            let nm = std::process::Command::new("nm")
                .args(["--dynamic", "--defined-only", "--without-symbol-versions", &format!("{toolkit}/{library}")])
                .output()
                .unwrap();
            let listing = String::from_utf8(nm.stdout).unwrap();
            let exports: Vec<_> = listing.lines().filter_map(|line| Some(line.split_once(" T ")?.1)).collect();
            // The `cudbg` functions are for debuggers, and no program calls them.
            let unknown: Vec<_> =
                exports.iter().filter(|name| path_of(name).is_none() && !name.starts_with("cudbg")).collect();
            assert!(
                exports.len() > 400 && unknown.is_empty(),
                "{library}: {} exports, unknown: {unknown:?}",
                exports.len()
            );
        }
    }
}
