//! What `run`, `attach` and `reach` share towards the user's terminal and shell: messages, the progress line, and the signals
//! that are meant for dbgprof.

mod outside_signals;
mod progress;
mod row_guard;

pub use outside_signals::{OutsideSignals, end_as_killed, wait_for_outside_signal};
pub use progress::{TerminalStatusLine, say, tell};
