//! Names the kernels that take an extended lambda.
//!
//! In the name of such a kernel's launch stub, nvcc writes the lambda in a form of its own that no demangler knows:
//! `Unvdl` or `Unvhdl`, some counts, the type and name of the enclosing function, the lambda's number in that function,
//! and the types that it captures. The kernel on the GPU has the standard form there, so the two symbols differ.

use crate::cpp_names;
use regex::Regex;
use std::sync::LazyLock;

/// On the host, such a lambda has a type whose name ends with this, as `__nv_dl_wrapper_t` does.
pub const HOST_WRAPPER: &str = "dl_wrapper_t";

/// The most levels of template arguments that can be open at the lambda.
const NESTING_LIMIT: usize = 16;

static LAMBDA_START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"EUnvh?dl(?:\d+_)+").expect("a fixed pattern"));
/// Matches references to earlier types and the bounds of arrays too, which also end in a number and an underscore.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[STA][0-9A-Z]?\d*_|\d+_[_G]|(\d+)_").expect("a fixed pattern"));

/// Demangles a kernel's symbol as its stub has it, as far as the first lambda: `each<main::{lambda#1}>`. Template
/// arguments after the lambda are left out.
pub fn demangle(symbol: &str) -> Option<String> {
    let start = LAMBDA_START.find(symbol).filter(|_| symbol.starts_with("_Z"))?;
    let number = NUMBER.captures_iter(&symbol[start.end()..]).find_map(|found| found.get(1));
    let lambda = number.map_or("{lambda}".into(), |number| format!("{{lambda#{}}}", number.as_str()));
    // A standard lambda with a number that no real one has takes its place, and then the open lists are closed.
    let (standard, demangled) = ("EUlvE99998_", "{lambda()#100000}");
    let closed = format!("{}{standard}{}", &symbol[..start.start()], "E".repeat(NESTING_LIMIT));
    let name = cpp_names::demangle(&closed).filter(|name| name.contains(demangled))?;
    Some(name.replace(demangled, &lambda))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first two symbols are from testprogs/cuda/lambdas.cu, compiled by nvcc 13.0.
    #[test]
    fn names_the_kernel_and_the_function_that_holds_the_lambda() {
        let name = |symbol| demangle(symbol).unwrap();
        assert_eq!(name("_Z4eachIZ4mainEUnvdl2_PFiiPPcE4main1_PfiEvT_"), "each<main::{lambda#1}>");
        assert_eq!(
            name("_ZN4grid5sweepILi4EZNS_6smoothEPfiEUnvhdl0_0_0_2_PFvS1_iENS_6smoothE1_viES1_iEEviT0_"),
            "grid::sweep<4, grid::smooth(float*, int)::{lambda#1}>"
        );
        assert_eq!(name("_Z3runIN3lib4WrapIZ4mainEUnvdl0_PFivE4main2_EEEvT_"), "run<lib::Wrap<main::{lambda#2}> >");
        assert_eq!(["_Z4eachIZ4mainEUliE_EvT_", "EUnvdl1_", "_ZEUnvdl1_"].map(demangle), [None, None, None]);
    }
}
