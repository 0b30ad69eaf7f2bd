//! Sees the GPU's side of a run: the program's own work through CUPTI, and other processes through NVML.
//! docs/internals/gpu.md describes both. `tracer/` has the C source of the library that the driver loads into the program.

mod cupti_files;
mod nvml;
mod poller;
mod totals;
mod trace;

pub use nvml::NvmlGpuReader;
pub use poller::{GpuPoller, open_gpu_monitor};
pub use trace::GpuTracer;
