//! Walks a stack by its modules' call frame information (CFI). Memory comes through [`UnwindTarget`].

mod call_site;
mod code;
mod frame_search;
mod generated;
mod rule;
mod tables;
mod target;
mod walk;

pub use code::ModuleUnwindInfo;
pub use generated::{GeneratedFunction, GeneratedNameId};
pub use target::{AddressInModule, MappedCode, UnwindTarget};
pub use walk::{UnwoundFrame, UnwoundStack, unwind};
