//! NVIDIA's libraries and where they are installed. A `module` here is a short name, such as `libcuda`.

use super::api;

pub const DRIVER: &str = "libcuda";
pub const DRIVER_FILE: &str = "libcuda.so.1";
/// The part of cuda-gdb that the driver loads into the debugged program.
pub const DEBUGGER_BACKEND: &str = "libcudadebugger";
/// The file of NVML. The name without a version belongs to the toolkit, which need not be installed.
pub const NVML_FILE: &str = "libnvidia-ml.so.1";
/// The file of CUPTI has this name, followed by one of the versions below.
pub const CUPTI_FILE_PREFIX: &str = "libcupti.so.";
/// The tracer's copy of CUPTI's record layouts holds for these versions, of which the newest is first.
pub const CUPTI_VERSIONS: [&str; 3] = ["13", "12", "11.8"];

/// The toolkit's programs are here, often without being on PATH.
pub const TOOLKIT_PROGRAMS: &str = "/usr/local/cuda/bin";
/// The paths of the toolkit's headers and libraries contain one of these. The last two are for Arm's servers and for Jetson.
pub const TOOLKIT_TARGETS: [&str; 3] = ["/targets/x86_64-linux/", "/targets/sbsa-linux/", "/targets/aarch64-linux/"];

/// A regular expression for the libraries that NVIDIA publishes, without their `lib` and their version.
pub const PUBLISHED_PATTERN: &str = concat!(
    "cuda|cudadebugger|cudart|cublas|cublasLt|cufft|curand|cusolver|cusparse|cupti|nccl|nvrtc|nvJitLink",
    "|cudnn(?:_(?:adv|cnn|ops|graph|heuristic|engines_precompiled|engines_runtime_compiled))?",
    "|nvidia-(?:ml|nvvm|gpucomp|ptxjitcompiler)|sanitizer-(?:public|collection)",
    "|cufile|cusparseLt|cutensor|nvToolsExt|nvrtc-builtins|nvshmem_host|nvidia-nvvm[0-9]+",
    "|InterceptorInjectionTarget|TreeLauncher(?:Placeholder|TargetInjection|TargetUpdatePreloadInjection)",
);

const RUNTIME_AND_DRIVER_PARTS: [&str; 3] = ["libcudart", "libnvidia-", "libcupti"];
const BACKENDS: [&str; 2] = [DEBUGGER_BACKEND, "libsanitizer-"];
const JIT_COMPILERS: [&str; 4] = ["libnvidia-ptxjitcompiler", "libnvidia-nvvm", "libnvidia-gpucomp", "libnvJitLink"];
const JIT_ENTRY_POINT: &str = "__cuda_CallJitEntryPoint";
/// The inner functions of the static runtime have names that start with one of these.
const STATIC_RUNTIME_FUNCTIONS: [&str; 4] = [UNNAMED_FUNCTION, "__cudart", "cudart::", "cudbgReport"];
/// NVIDIA replaces the names of most of them by this and a hash.
const UNNAMED_FUNCTION: &str = "libcudart_static_";

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the file is in the toolkit's or the driver's usual folder, such as `/usr/local/cuda-13.0`.
pub fn is_in_install_directory(path: &str) -> bool {
    let after_version =
        |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)).starts_with('/');
    path.strip_prefix("/usr/local/cuda").is_some_and(after_version) || path.starts_with("/usr/local/nvidia/")
}

/// Whether the module is the driver, one of its parts, or the shared runtime.
pub fn is_driver_or_runtime(module: &str) -> bool {
    module == DRIVER || starts_with_any(module, &RUNTIME_AND_DRIVER_PARTS)
}

/// Whether the module is code that cuda-gdb or compute-sanitizer puts into the program.
pub fn is_backend(module: &str) -> bool {
    starts_with_any(module, &BACKENDS)
}

/// Whether the module is one with which compute-sanitizer follows the program's processes. It checks no kernels.
pub fn is_sanitizer_support(module: &str) -> bool {
    starts_with_any(module, &["libInterceptorInjectionTarget", "libTreeLauncher"])
}

/// Whether the module starts threads of its own in the program.
pub fn starts_driver_threads(module: &str) -> bool {
    [DRIVER, DEBUGGER_BACKEND].contains(&module)
}

/// Whether the function is part of the compilation of PTX at run time.
pub fn is_jit_compiler(module: &str, function: Option<&str>) -> bool {
    starts_with_any(module, &JIT_COMPILERS) || function == Some(JIT_ENTRY_POINT)
}

/// Whether the function is an inner one of the runtime, which nvcc links into the program by default.
pub fn is_inside_static_runtime(function: &str) -> bool {
    starts_with_any(function, &STATIC_RUNTIME_FUNCTIONS)
}

pub fn is_unnamed_in_static_runtime(function: &str) -> bool {
    function.starts_with(UNNAMED_FUNCTION)
}

/// Whether the function belongs to the static runtime. A user's own `cudaCheck` does not.
pub fn is_static_runtime(function: &str) -> bool {
    is_inside_static_runtime(function) || api::path_of(function).is_some()
}
