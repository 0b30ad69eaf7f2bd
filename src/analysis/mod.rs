//! Turns a recording into its analysis.

pub mod compare;
pub mod diagnose;
pub mod ledger;
mod nearest;
mod ranking;
mod roles;
pub mod stacks;
pub mod stop_reasons;

pub use ranking::ranked;
