//! Books every second of a run to one CUDA path and one cost. docs/internals/accounting.md defines both.

mod builder;
mod command_times;
mod cost;
mod covered_time;
mod entry;
mod filter;
mod observations;
mod prompt;
mod python_fill;
mod run_ledger;
mod run_part;
mod sampling_cost;
mod spans;
mod stack_history;
mod thread_at_tick;
mod threads_at_tick;
mod timeline;
mod work_done;

pub use command_times::{CommandTime, DebuggerTask};
pub use cost::Cost;
pub use covered_time::CoveredTime;
pub use entry::{LedgerEntry, LedgerEntryDetail, LedgerEntryKey};
pub use filter::{FilterWithinRun, ReportFilter};
pub use observations::LedgerInputs;
pub use run_ledger::{RunLedger, StackCounts};
pub use run_part::RunPart;
pub use sampling_cost::SamplingCost;
pub use timeline::{CostTimeline, TimelineDetail};

#[cfg(test)]
mod tests;
