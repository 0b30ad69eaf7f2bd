//! Reads the stacks of running threads through perf_event, which stops nothing. A thread gets its event when it is
//! first seen running and loses it when it has long been idle, so sleeping threads cost no descriptor and no locked
//! memory.

mod access;
mod reader;
mod thread_event;

pub use access::PerfAccess;
pub use reader::PerfEventReader;
