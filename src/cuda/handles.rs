//! The handles by which the driver API refers to kernels, and the calls that use and free them.

/// The calls that launch a kernel, each with the position of the handle among its arguments.
pub const LAUNCH_CALLS: [(&str, u8); 4] =
    [("cuLaunchKernel", 0), ("cuLaunchKernel_ptsz", 0), ("cuLaunchKernelEx", 1), ("cuLaunchKernelEx_ptsz", 1)];

/// A call that launches a kernel, with what `dbgprof reach` needs to count it.
#[derive(Debug)]
pub struct KernelLaunchCall {
    pub name: &'static str,
    pub handle_argument: u8,
    pub stream: StreamArgument,
}

/// Where a launch call finds its stream, in bytes.
#[derive(Debug)]
pub enum StreamArgument {
    /// From the stack pointer at the call's entry.
    OnStack(i64),
    /// From the start of the `CUlaunchConfig` that is the first argument.
    InConfiguration(i64),
}

pub static COUNTED_LAUNCH_CALLS: [KernelLaunchCall; 6] = {
    const fn plain(name: &'static str) -> KernelLaunchCall {
        KernelLaunchCall { name, handle_argument: 0, stream: StreamArgument::OnStack(24) }
    }
    const fn extended(name: &'static str) -> KernelLaunchCall {
        KernelLaunchCall { name, handle_argument: 1, stream: StreamArgument::InConfiguration(32) }
    }
    [
        plain("cuLaunchKernel"),
        plain("cuLaunchKernel_ptsz"),
        plain("cuLaunchCooperativeKernel"),
        plain("cuLaunchCooperativeKernel_ptsz"),
        extended("cuLaunchKernelEx"),
        extended("cuLaunchKernelEx_ptsz"),
    ]
};

impl KernelLaunchCall {
    pub fn handle_in(&self, arguments: [u64; 3]) -> u64 {
        arguments[usize::from(self.handle_argument)]
    }

    /// The stream as any other call names it. To a `_ptsz` call, stream 0 is the calling thread's own.
    pub fn meaning_of(&self, stream: u64) -> u64 {
        const CU_STREAM_PER_THREAD: u64 = 2;
        if stream == 0 && self.name.ends_with("_ptsz") { CU_STREAM_PER_THREAD } else { stream }
    }
}

/// The calls that tell whether a stream is being captured, and that wait for its work.
pub const DRAINING_CALLS: [&str; 2] = ["cuStreamIsCapturing", "cuStreamSynchronize"];

/// After one of these calls, another kernel can get the same handle.
pub const UNLOAD_CALLS: [&str; 2] = ["cuModuleUnload", "cuLibraryUnload"];

/// What a `CUfunction` or a `CUkernel` points to. NVIDIA does not document it.
#[derive(Debug, PartialEq, Eq)]
pub struct KernelHandleLayout {
    /// The values of the 32-bit tag at the start, for a `CUfunction` and for a `CUkernel`.
    pub tags: [u32; 2],
    /// The offset of the pointer to the kernel's symbol, which is a C string.
    pub symbol: usize,
}

/// A driver branch is listed once `testprogs/cuda/check_kernel_names.py` has passed with it.
const LAYOUTS: [(&[&str], KernelHandleLayout); 1] =
    [(&["580", "590", "595"], KernelHandleLayout { tags: [1, 2], symbol: 8 })];

/// Returns `None` unless the file is a driver of a known branch.
pub fn handle_layout(file_name: &str) -> Option<&'static KernelHandleLayout> {
    let (branch, _) = file_name.strip_prefix("libcuda.so.")?.split_once('.')?;
    LAYOUTS.iter().find(|(branches, _)| branches.contains(&branch)).map(|(_, layout)| layout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_driver_has_a_layout() {
        assert!(handle_layout("libcuda.so.580.178.04").is_some());
        for unknown in ["libcuda.so.470.57.02", "libcuda.so.5800.1", "libcuda.so.1", "libcudadebugger.so.580.178.04"] {
            assert_eq!(handle_layout(unknown), None);
        }
    }
}
