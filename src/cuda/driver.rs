//! What shows of NVIDIA's driver in a running process, and in the answers of its tools.

use crate::recording::Recording;

/// dbgprof's stand-in for the driver has this build id, which is "dbgprof stand-in" in hexadecimal.
const STAND_IN_BUILD_ID: &str = env!("DBGPROF_STAND_IN_BUILD_ID");

/// The start of the driver's file name, and the byte that it exports and cuda-gdb sets for `launch_blocking on`.
pub const LAUNCH_BLOCKING_FLAG: (&str, &str) = ("libcuda.so", "cudbgEnableLaunchBlocking");

/// The device that the driver maps for managed memory. Every context has one such mapping for its own use.
pub const UNIFIED_MEMORY_DEVICE: &str = "nvidia-uvm";

/// The threads that the driver names have names that start with this.
pub const THREAD_NAME_PREFIX: &str = "cuda";
/// A regular expression for exactly those names.
pub const THREAD_NAME_PATTERN: &str = r"^cuda(?:-EvtHandlr|[0-9a-f]{8,})$";

/// The file in which the kernel module states its version, and the start of that line.
pub const KERNEL_MODULE_VERSION: (&str, &str) = ("/proc/driver/nvidia/version", "NVRM version");

/// The program that prints a table of the GPUs.
pub const NVIDIA_SMI: &str = "nvidia-smi";

/// A machine with a GPU has one of these.
pub const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", WSL_DEVICE];
pub const WSL_DEVICE: &str = "/dev/dxg";
/// WSL has a library here under the driver's name, which passes each call on to the real one.
pub const WSL_FORWARDING_FOLDER: &str = "/usr/lib/wsl/lib";
/// This exists only where a GPU can drive a display.
pub const DISPLAY_DEVICE: &str = "/dev/nvidia-modeset";
/// The variable that names the folder in which the clients of MPS find its daemon, and the folder's default.
pub const MPS_PIPE_FOLDER: (&str, &str) = ("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps");
/// The name of the MPS server's process, as far as the kernel keeps it. It runs the kernels of its clients.
pub const MPS_SERVER: &str = "nvidia-cuda-mps";
/// The device file of one GPU has this path, followed by the GPU's minor number.
pub const GPU_FILE_PREFIX: &str = "/dev/nvidia";
/// The driver loads the library that this variable names when CUDA starts. The value `none` names no library.
pub const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";

pub fn is_driver_file(file_name: &str) -> bool {
    file_name.starts_with("libcuda.so")
}

/// Whether the recording was made with dbgprof's stand-in, and so without a GPU.
pub fn has_stand_in(recording: &Recording) -> bool {
    recording.modules.iter().any(|module| module.build_id.as_deref() == Some(STAND_IN_BUILD_ID))
}

/// The driver's version in the output of `nvidia-smi`, which calls it the KMD version from driver 610 on.
pub fn version_in_smi(output: &str) -> Option<&str> {
    ["Driver Version:", "KMD Version:"].iter().find_map(|label| output.split_once(label))?.1.split_whitespace().next()
}

/// The output of `nvidia-smi` without its list of processes, which may be other people's.
pub fn smi_without_processes(output: &str) -> &str {
    let table = output.split_once("| Processes:").map(|(before, _)| before.trim_end());
    table.and_then(|table| Some(table.rsplit_once('\n')?.0)).unwrap_or(output).trim_end()
}

/// The place in the last of the lines that the driver prints when a kernel fails an assertion. They are like
/// ``FILE:LINE: FUNCTION: block: [0,0,0], thread: [0,0,0] Assertion `TEXT` failed.``
pub fn failed_assertion_in(output: &str) -> Option<crate::recording::SourceLocation> {
    let is_assertion = |line: &&str| line.contains(": block: [") && line.contains("] Assertion `");
    let (file, line) = output.lines().rfind(is_assertion)?.split(": ").next()?.rsplit_once(':')?;
    Some(crate::recording::SourceLocation { file: file.into(), line: line.parse().ok()? })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_found_under_both_of_its_labels() {
        let old = "| NVIDIA-SMI 580.1    Driver Version: 580.178.04    CUDA Version: 13.0 |";
        let new = "| NVIDIA-SMI 610.1    KMD Version: 610.43.02    CUDA UMD Version: 13.3 |";
        assert_eq!([old, new].map(super::version_in_smi), [Some("580.178.04"), Some("610.43.02")]);
    }
}
