//! Reads the limit that `ulimit -v` sets.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

/// In bytes. `None` if there is no limit.
pub fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::RLIMIT_AS).ok().map(|(soft, _)| soft).filter(|&limit| limit != RLIM_INFINITY)
}
