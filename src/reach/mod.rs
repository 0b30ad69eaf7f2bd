//! Runs a program without a debugger until a trigger, and then hands it to one. docs/reach.md explains the method.

mod agent;
mod code_space;
mod gathering;
mod hand_over;
mod hooks;
mod module_sites;
mod names;
mod notices;
mod parking;
mod process;
mod program;
mod release;
mod remote_call;
mod roles;
mod search;
mod seccomp;
mod session;
mod settings;
mod terminal;
mod trigger;
mod watcher;

pub use session::reach;
pub use settings::{CountedTarget, ReachSettings};
