//! Finds out which processes belong to a run, what role each has, and what state its threads are in.

mod attached;
mod discovery;
mod own_helpers;
mod restrictions;
mod roles;
mod tree;
mod waits;

pub use attached::AttachedProcess;
pub use discovery::ProcessDiscovery;
pub use own_helpers::spawn_own_helper;
pub use restrictions::system_restrictions;
pub use roles::{ProcessRoleClues, TracerRole, is_cuda_debug_agent, is_gdb_based, role_of, role_of_tracer};
pub use tree::{DiscoveredProcess, ProcessOrigin, RunProcessMembership, origin_of};
pub use waits::{awaits_standard_input, wait_kind_of};
