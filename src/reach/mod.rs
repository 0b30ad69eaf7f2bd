//! Runs a program without a debugger until a trigger, and then hands it to one. docs/reach.md explains the method.

mod agent;
mod attach_watch;
mod code_space;
mod gathering;
mod hand_over;
mod handled_crash;
mod hooks;
mod job_end;
mod large_libraries;
mod module_sites;
mod names;
mod notices;
mod parking;
mod probes;
mod process;
mod program;
mod rearm;
mod release;
mod remote_call;
mod search;
mod seccomp;
mod session;
mod settings;
mod shared_progress;
mod stall;
mod stops;
mod terminal;
mod trigger;
mod watcher;

pub use session::reach;
pub use settings::{CountedTarget, ReachSettings, StallLimit};
pub use stops::{ProcessAndRank, StopReporter};
