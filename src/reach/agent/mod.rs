//! dbgprof's side of the agent, which is the code in `c/` that runs in each watched process.

mod layout;
mod line_filter;
mod mailbox;
mod placed;
mod test;

pub use layout::{Answer, BREAKPOINT_SLOTS, Counter, Event, ProcessField, Question, WITH_STREAM_PER_THREAD};
pub use line_filter::LineFilter;
pub use mailbox::{Mailbox, Request, TargetCount};
pub use placed::PlacedAgent;
pub use test::{AgentTest, Decision};
