//! What the recording shows of the GPU's side.

mod awaited_kernels;
mod lost_time;
mod sharing;
mod work;

pub use awaited_kernels::{AwaitedKernels, awaited_kernels};
pub use lost_time::{LostTimeUncertainty, TimeLostToOtherProcesses};
pub use sharing::{GpuSharing, OtherGpuUsers};
pub use work::GpuWork;
