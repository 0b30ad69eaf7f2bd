//! Names the kernel that a thread is launching through the driver API, where no launch stub tells it. docs/internals/sampling.md
//! explains the method.

mod driver;
mod history;
mod symbol;

pub use driver::LibcudaLaunchCallFinder;
pub use history::KernelNameCache;
pub use symbol::read_kernel_symbol;
