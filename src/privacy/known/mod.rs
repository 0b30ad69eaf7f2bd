//! What is known to be NVIDIA's, the system's or a framework's. Everything that is not listed here is taken for the user's.

pub mod files;
pub mod functions;
pub mod words;

use rustc_hash::FxHashSet;

/// The words of a list in this folder, without its comments.
fn listed(list: &'static str) -> FxHashSet<&'static str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}
