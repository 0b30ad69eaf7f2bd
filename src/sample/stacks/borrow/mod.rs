//! Reads the stack of a running thread that a debugger traces.
//!
//! A thread has one tracer, and only the tracer can read its registers. So dbgprof stops the debugger while it idles,
//! sends the thread a signal that programs ignore, and has the debugger's thread make the ptrace calls that read the
//! registers and discard the signal. The debugger then wakes and finds no event. docs/internals/sampling.md gives five rules that
//! make this safe, and the comments in this folder cite them by number.

mod capture;
mod drain;
mod injector;
mod inspector;
mod recovery;
mod signal_decision;
mod single_step;
mod stop_handling;
mod stop_wait;
#[cfg(test)]
mod tests;
mod tracer;

pub use capture::capture_by_borrow;
pub use tracer::BorrowableTracer;
