//! Turns mangled symbols into the names that people write.

use crate::recording::NAME_LIMIT;
use cpp_demangle::{DemangleOptions, Symbol};

/// Returns the name without parameters, return type or hash. A symbol that cannot be demangled is returned as it is.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffix(symbol);
    rust(symbol).or_else(|| cpp(symbol)).or_else(|| fortran(symbol)).unwrap_or_else(|| symbol.into())
}

/// Compilers split and specialise functions as `f.cold` or `f.isra.0`. Users know only `f`.
fn without_clone_suffix(symbol: &str) -> &str {
    let suffixes = [".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm."];
    let end = suffixes.iter().filter_map(|suffix| symbol.find(suffix)).filter(|&at| at > 0).min();
    &symbol[..end.unwrap_or(symbol.len())]
}

fn rust(symbol: &str) -> Option<String> {
    rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"))
}

pub(super) fn cpp(symbol: &str) -> Option<String> {
    const PREFIX_LIMIT: usize = 64;
    // cpp_demangle also demangles bare types, which would turn a C function `f` into `float`.
    symbol.strip_prefix("_Z")?;
    let options = DemangleOptions::new().no_params().no_return_type().hide_expression_literal_types();
    // cpp_demangle fails on many return types of the standard library. The name comes before the return type and ends
    // in an `E`, so each prefix that ends in an `E` is tried too.
    let prefixes = symbol.match_indices('E').take(PREFIX_LIMIT).map(|(at, _)| &symbol[..=at]);
    [symbol].into_iter().chain(prefixes).find_map(|symbol| {
        let mut name = LengthLimitedString::default();
        let written = Symbol::new(symbol).ok()?.structured_demangle(&mut name, &options);
        (written.is_ok() || name.0.len() > NAME_LIMIT).then_some(name.0)
    })
}

/// A string that refuses to grow past `NAME_LIMIT`. A short symbol can refer to its own parts so often that it expands
/// to gigabytes.
#[derive(Default)]
struct LengthLimitedString(String);

impl std::fmt::Write for LengthLimitedString {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > NAME_LIMIT { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// Demangles the name of a procedure in a Fortran module, as gfortran writes it.
fn fortran(symbol: &str) -> Option<String> {
    let (module, procedure) = symbol.strip_prefix("__")?.split_once("_MOD_")?;
    Some(format!("{module}::{procedure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_cpp_and_rust_and_leaves_c_alone() {
        assert_eq!(demangle("_ZN4tide4fluxILi3EEEvPfi"), "tide::flux<3>");
        assert_eq!(demangle("_ZN4tide4stepEv.cold"), "tide::step");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_RNvCs1234_5crate4work"), "crate::work");
        let swap = "_ZSt4swapIN4acme5OrderEENSt9enable_ifIXsrSt6__and_IJSt6__not_ISt15__is_tuple_likeIT_EESt21is_move_constructibleIS6_ESt18is_move_assignableIS6_EEE5valueEvE4typeERS6_SG_";
        assert_eq!(demangle(swap), "std::swap<acme::Order>");
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
    }
}
