//! dbgprof as its users meet it: the real binary, real programs and the real gdb and cuda-gdb.

mod accuracy;
mod binaries;
mod debug_info;
mod debuggers;
mod diffs;
mod endings;
mod experiments;
mod exports;
mod filters;
mod findings;
mod gaps;
mod html;
mod launching;
mod lifecycles;
mod limits;
mod names;
mod odd_text;
mod perf_event;
mod privacy;
mod refusals;
mod reports;
mod signals;
mod stacks;
mod support;
mod system_calls;
mod tickets;
