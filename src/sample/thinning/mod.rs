//! Records only some of the ticks of a long and busy run. The sampler itself keeps its rate, since the safety of a borrow
//! and the reading of the debugger's commands depend on that.

mod stride;
mod thinner;
mod thread_stride;

pub use stride::TickStride;
pub use thinner::TickThinner;
pub use thread_stride::ThreadSampleStride;

#[cfg(test)]
mod tests;
