//! What dbgprof knows about NVIDIA's software, as tables of names. cuda-gdb and compute-sanitizer themselves are
//! described in `debugger`.

pub mod api;
pub mod device_attributes;
pub mod driver;
pub mod extended_lambdas;
pub mod fatbin;
pub mod handles;
pub mod libraries;
pub mod stubs;
pub mod variables;

pub use api::CudaPath;
