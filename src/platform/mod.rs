//! The few questions to the operating system that reading a recording needs too. They work on every Unix.

mod files;
mod identity;
mod memory;

pub use files::is_same_file;
pub use identity::{identity, identity_with};
pub use memory::address_space_limit;
