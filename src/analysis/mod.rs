//! Turns a recording into an [`Analysis`]: where the time went, why, and what helps. Everything here is a pure function
//! of the recording. [`analyze`] is the entry point.

mod analyze;
pub mod compare;
pub mod diagnose;
pub mod diff;
pub mod gpu;
pub mod gpu_frames;
mod job;
pub mod ledger;
mod nearest;
pub mod notes;
pub mod over_time;
pub mod phases;
mod ranking;
mod rebuilt;
mod roles;
mod sample_times;
pub mod stacks;
pub mod stop;
pub mod stops;
mod thresholds;
mod verdict;
mod warm_up;

pub use analyze::{Analysis, FilterWithinRecording, analyze};
pub use job::{JobAnalysis, SlowestRankExtraTime, SlowestRankReason};
pub use ranking::ranked;
pub use verdict::SpeedVerdict;
pub use warm_up::{SlowWarmUp, SlowWarmUpReason};
