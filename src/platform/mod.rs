//! The few questions to the operating system that reading a recording needs too. They work on every Unix.

mod files;
mod identity;
mod memory;
mod replacement;

pub use files::{is_file_at, is_same_file};
pub use identity::{identity, identity_with};
pub use memory::address_space_limit;
pub use replacement::{
    cannot_write_beside, copy_owner_and_permissions, create_beside, folder_of, names_beside, write_whole,
};
