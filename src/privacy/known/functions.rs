//! The functions that are public although they are linked into the user's program.

use crate::analysis::stacks::{CodeCategory, owner_of};
use crate::cuda::api;
use crate::debugger;
use crate::privacy::text::pattern;
use regex::Regex;
use std::sync::LazyLock;

/// The analysis tells by these starts whose code a function is. The rest of such a name may be the user's.
const TELLING_STARTS: [&str; 8] = [
    "__cudart",
    "cudart::",
    "cudbgReport",
    "libcudart_static_",
    "PMPI_",
    "runtime.",
    "operator new",
    "operator delete",
];

static PUBLIC_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"main|_start|py::<module>|operator (?:new|delete)(?:\[\])?",
        r"__cudart[0-9]+|libcudart_static_[0-9a-f]{40}",
        r"runtime\.(?:goexit|mstart|rt0_go|mcall|morestack)(?:\.abi0)?",
    ];
    pattern(&format!("^(?:{})$", names.join("|")))
});

/// A name with template arguments is never public, since they may be the user's types.
pub fn is_public(name: &str) -> bool {
    let is_allocator = !name.starts_with("operator") && owner_of("", Some(name)) == CodeCategory::Allocator;
    let is_cuda_call = !name.contains('<') && api::path_of(name).is_some();
    is_allocator || is_cuda_call || PUBLIC_NAME.is_match(name) || debugger::internal_breakpoint_in(name).is_some()
}

pub fn telling_start(name: &str) -> Option<&'static str> {
    TELLING_STARTS.into_iter().find(|start| name.starts_with(start))
}
