//! The handles by which the driver API refers to kernels, and the calls that use and free them.

#[derive(Debug)]
pub struct LaunchCall {
    pub name: &'static str,
    pub form: LaunchForm,
}

/// The order of a launch call's arguments. `enum launch_form` of reach's agent is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchForm {
    /// The kernel comes first, and the stream is the ninth argument.
    Plain,
    /// A `CUlaunchConfig` with the stream comes first, and then the kernel.
    Extended,
    /// An instantiated graph, and the stream.
    Graph,
}

pub static LAUNCH_CALLS: [LaunchCall; 8] = {
    use LaunchForm::*;
    [
        LaunchCall { name: "cuLaunchKernel", form: Plain },
        LaunchCall { name: "cuLaunchKernel_ptsz", form: Plain },
        LaunchCall { name: "cuLaunchCooperativeKernel", form: Plain },
        LaunchCall { name: "cuLaunchCooperativeKernel_ptsz", form: Plain },
        LaunchCall { name: "cuLaunchKernelEx", form: Extended },
        LaunchCall { name: "cuLaunchKernelEx_ptsz", form: Extended },
        LaunchCall { name: "cuGraphLaunch", form: Graph },
        LaunchCall { name: "cuGraphLaunch_ptsz", form: Graph },
    ]
};

impl LaunchCall {
    /// The position of the kernel's handle among the arguments. A graph has many kernels.
    pub fn handle_argument(&self) -> Option<u8> {
        match self.form {
            LaunchForm::Plain => Some(0),
            LaunchForm::Extended => Some(1),
            LaunchForm::Graph => None,
        }
    }

    pub fn is_of_graph(&self) -> bool {
        matches!(self.form, LaunchForm::Graph)
    }

    /// To such a call, stream 0 is the calling thread's own.
    pub fn has_stream_per_thread(&self) -> bool {
        self.name.ends_with("_ptsz")
    }
}

/// Each of these stores an instantiated graph through its first argument, and takes the graph as its second.
pub const INSTANTIATE_CALLS: [&str; 5] = [
    "cuGraphInstantiate",
    "cuGraphInstantiate_v2",
    "cuGraphInstantiateWithFlags",
    "cuGraphInstantiateWithParams",
    "cuGraphInstantiateWithParams_ptsz",
];

/// After one of these calls, another kernel can get the same handle.
pub const UNLOAD_CALLS: [&str; 2] = ["cuModuleUnload", "cuLibraryUnload"];

/// These end a context, with what its kernels have left on the GPU.
pub const CONTEXT_END_CALLS: [&str; 4] =
    ["cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2", "cuCtxDestroy", "cuCtxDestroy_v2"];

/// A `CUfunction` and a `CUkernel` point to a structure that begins with one of these 32-bit tags. NVIDIA does not document it.
pub const HANDLE_TAGS: [u32; 2] = [1, 2];
/// The offset in that structure of the pointer to the kernel's symbol, which is a C string.
pub const SYMBOL_IN_HANDLE: usize = 8;

/// The symbols of templates can be this long.
pub const LONGEST_SYMBOL: usize = 32 << 10;

pub fn is_symbol(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte))
}

/// Whether `scripts/measure kernel-names` has passed with the branch of this driver, such as `580.178.04`.
pub fn has_checked_handles(driver_version: &str) -> bool {
    driver_version.split_once('.').is_some_and(|(branch, _)| ["580", "590", "595"].contains(&branch))
}
