//! Samples a process tree. docs/internals/sampling.md explains the four ways to a stack: peek, perf, seize and borrow.
//!
//! `process/` finds out which processes and threads exist, and `stacks/` reads their stacks. The files here drive both:
//! at each tick of the clock, a `ProcessTreeSampler` has each `SampledProcess` sample its threads.

mod brief;
mod clock;
mod cpu_share;
mod debugger_state;
mod idle_threads;
mod output;
mod process;
mod sampled_process;
mod sampler;
mod settings;
mod single_stepping;
mod stacks;
mod thinning;
mod tree_sampler;

pub use brief::{BRIEF_SAMPLING, HeldThread, frame_stack_pointers, sample_briefly};
pub use process::{AttachedProcess, RunProcessMembership, system_restrictions};
pub use process::{ProcessOrigin, origin_of, spawn_own_helper};
pub use sampler::{Sampler, SamplingLosses};
pub use settings::{SamplerSettings, StopPolicy};
pub use stacks::{PerfAccess, StackInterner, own_libc, pause_thread_stops};
