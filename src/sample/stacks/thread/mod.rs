//! The state that the sampler keeps for each thread, which all four ways to a stack share.

mod borrow_history;
mod frequent_wakes;
#[cfg(target_arch = "aarch64")]
mod hidden_waits;
mod perf_coverage;
mod sampled_thread;
mod stop_budget;
mod whole_calls;

#[cfg(target_arch = "x86_64")]
pub use borrow_history::ThreadBorrowHistory;
#[cfg(target_arch = "x86_64")]
pub use sampled_thread::OwnStopMarker;
pub use sampled_thread::SampledThread;
pub use stop_budget::{CpuLoad, ThreadStopRate};
