//! Facts about the machine, the debugger and the GPU.

mod attach_support;
mod debugger;
mod devices;
mod environment;
mod kernel_settings;
mod machine;
mod probe;
mod rank;
mod shared_file;
mod variables;

pub use attach_support::obstacles_to_gpu_attach;
pub use debugger::{InstalledDebugger, find_tool};
pub use devices::{DEVICES_COMMAND, describe_devices};
pub use environment::{RelevantEnvironmentVariables, environment_of};
pub use kernel_settings::{perf_event_paranoia, yama_scope};
pub use machine::{describe_machine, gpu_probes, os_release};
pub use probe::{output_of, run_to_success};
pub use rank::{JobRank, RANK_VARIABLES};
pub use shared_file::{InheritedDescriptor, SharedFile, file_in_memory};
