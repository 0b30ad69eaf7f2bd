//! Removes private data from a recording. Reports for sharing are made from what is left, so no
//! format has to remember it. docs/internals/tickets.md lists what goes.

mod aliases;
mod anonymize;
mod arguments;
mod breakpoint_list;
mod commands;
mod folders;
mod known;
mod names;
mod numbers;
mod ownership;
mod redact;
mod secrets;
mod text;
mod threads;

pub use anonymize::anonymize;
#[cfg(capture)]
pub use arguments::split_argument;
pub use redact::{ArgumentValues, Redactor, redact};

#[cfg(test)]
mod tests;
