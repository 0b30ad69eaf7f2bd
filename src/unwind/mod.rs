//! Walks a stack by the call frame information (CFI) of its modules. All memory is read through [`ThreadMemoryForUnwind`].
//!
//! A frame's canonical frame address (CFA) is the value that the stack pointer had just before the call that created
//! the frame.

mod argument;
mod call_site;
mod frame_search;
mod jit_function;
mod leaf_caller;
mod module_info;
mod rule;
mod tables;
mod target;
#[cfg(target_arch = "x86_64")]
#[cfg(test)]
mod tests;
mod walk;

pub use argument::forwarded_argument;
pub use jit_function::{JitFunction, JitFunctionNameId};
pub use module_info::ModuleUnwindInfo;
pub use rule::FrameAddressFormula;
pub use tables::frame_address_at;
pub use target::{AddressInModule, MappedCode, ThreadMemoryForUnwind};
pub use walk::{UnwoundFrame, UnwoundStack, unwind};
