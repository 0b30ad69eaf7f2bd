//! Reads the stacks of threads. `peek` serves threads that are not running. `perf`, `seize` and `borrow` serve running
//! threads. All four unwind the stack through `snapshot`.

#[cfg(target_arch = "x86_64")]
mod borrow;
mod code;
mod displaced_step;
#[cfg(test)]
mod eu_stack_judge;
mod kernels;
#[cfg(target_arch = "aarch64")]
mod left_out_on_arm;
#[cfg(target_arch = "x86_64")]
mod page_faults;
mod peek;
mod perf;
mod python;
#[cfg(target_arch = "x86_64")]
mod sampling_signal;
mod seize;
mod snapshot;
mod stack_peek;
mod stop_result;
mod stop_workers;
mod thread;
mod traps;

#[cfg(target_arch = "aarch64")]
use left_out_on_arm::{self as borrow, self as page_faults};

pub use borrow::BorrowableTracer;
pub use code::{AddressSpace, ExecutableMappings, StackInterner, own_libc};
pub use peek::{ProcessInfoForPeek, ThreadPeeker};
pub use perf::{PerfAccess, PerfEventReader};
pub use python::ProcessPythonState;
pub use snapshot::ThreadUnwindInput;
pub use stop_workers::{StopWorkerPool, ThreadStopMethod, ThreadStopRequest, pause_thread_stops};
pub use thread::{CpuLoad, SampledThread, ThreadStopRate};
