//! Knows which code a process has mapped, and gives modules, frames and stacks their ids and names in the recording.

mod address_space;
mod interner;
mod module_file;
mod perf_map;
mod symbolizer;

pub use address_space::{AddressSpace, ExecutableMappings, MappedElfFile};
pub use interner::StackInterner;
pub use module_file::own_libc;
