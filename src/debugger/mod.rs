//! What dbgprof knows about each debugger: one file each, behind the [`Debugger`] trait.
//!
//! gdb and cuda-gdb share a command language, and the `gdb_…` files hold what is known about that.

pub mod breakpoint_listing;
pub mod cuda_gdb;
pub mod cuda_options;
mod facts;
pub mod gdb;
pub mod gdb_command_text;
pub mod gdb_commands;
pub mod gdb_fast_continue;
pub mod gdb_hand_over;
pub mod gdb_internals;
pub mod gdb_output;
pub mod gdb_script;
pub mod gpu_answer;
mod interface;
pub mod lldb;
mod registry;
mod release;
pub mod sanitizer;

pub use facts::{BackendFunction, BreakpointKind, DebuggerFacts};
pub use interface::{Debugger, DebuggerActivity, DebuggerQueryCommand, DebuggerStartMethod, InternalBreakpointPurpose};
pub use registry::{
    ALL, activity_in, by_banner, by_executable, by_kind, helper_role, internal_breakpoint_in, is_injection_variable,
};
pub use release::Release;
