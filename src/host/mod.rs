//! Facts about the machine, the debugger and the GPU.

mod debugger;
mod devices;
mod environment;
mod gpus;
mod machine;
mod probe;
mod rank;
mod rights;

pub use debugger::{InstalledDebugger, find_tool};
pub use devices::{DEVICES_COMMAND, describe_devices};
pub use environment::{ProcessEnvironment, environment_of};
pub use gpus::GpuMonitor;
pub use machine::{describe_machine, gpu_probes, os_release};
pub use probe::{output_of, run_to_success};
pub use rank::{JobRank, RANK_VARIABLES};
pub use rights::{perf_event_paranoia, yama_scope};
