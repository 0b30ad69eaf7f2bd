//! Runs a program without a debugger until a trigger, and then hands it to one. docs/reach.md explains the method.

mod hand_over;
mod hooks;
mod kernel_handles;
mod memory;
mod module_sites;
mod names;
mod notices;
mod output_watch;
mod parking;
mod process;
mod release;
mod remote_call;
mod roles;
mod session;
mod settings;
mod terminal;
mod tree;
mod trigger;

pub use session::reach;
pub use settings::{CountedTarget, ReachSettings};
