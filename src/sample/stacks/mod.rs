//! Reads the stacks of threads. `peek` serves threads that are not running. `perf`, `seize` and `borrow` serve running
//! threads. All four unwind the stack through `snapshot`.

mod borrow;
mod code;
mod displaced_step;
#[cfg(test)]
mod eu_stack_judge;
mod kernels;
mod page_faults;
mod peek;
mod perf;
mod python;
mod sampling_signal;
mod seize;
mod snapshot;
mod stack_peek;
mod stop_result;
mod stop_workers;
mod thread;
mod traps;

pub use borrow::BorrowableTracer;
pub use code::{AddressSpace, ExecutableMappings, StackInterner, own_libc};
pub use peek::{ProcessInfoForPeek, ThreadPeeker};
pub use perf::{PerfAccess, PerfEventReader};
pub use python::ProcessPythonState;
pub use snapshot::ThreadUnwindInput;
pub use stop_workers::{StopWorkerPool, ThreadStopMethod, ThreadStopRequest, pause_thread_stops};
pub use thread::{CpuLoad, SampledThread, ThreadStopRate};
