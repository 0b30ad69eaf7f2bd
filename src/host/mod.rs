//! Facts about the machine, the debugger and the GPU.

mod debugger;
mod environment;
mod gpus;
mod probe;
mod rank;

pub use debugger::{InstalledDebugger, SETTINGS_QUESTIONS};
pub use environment::environment_of;
pub use gpus::Gpus;
pub use rank::Rank;
