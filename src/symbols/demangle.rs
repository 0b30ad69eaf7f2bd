//! Turns mangled symbols into the names that people write.

use crate::cpp_names;

/// Returns the name without parameters, return type or hash. A symbol that cannot be demangled is returned as it is.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_clone_suffix(symbol);
    rust(symbol).or_else(|| cpp_names::demangle(symbol)).or_else(|| fortran(symbol)).unwrap_or_else(|| symbol.into())
}

/// Compilers split and specialise functions as `f.cold` or `f.isra.0`, and number a function inside another
/// as `f.0`. Users know only `f`.
pub fn without_clone_suffix(symbol: &str) -> &str {
    let suffixes = [".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm."];
    let end = suffixes.iter().filter_map(|suffix| symbol.find(suffix)).filter(|&at| at > 0).min();
    let whole = &symbol[..end.unwrap_or(symbol.len())];
    let numbered = whole.split_once('.').filter(|(name, number)| !name.is_empty() && number.parse::<u32>().is_ok());
    numbered.map_or(whole, |(name, _)| name)
}

fn rust(symbol: &str) -> Option<String> {
    rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"))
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
        assert_eq!(["f", "f.0", "f.1.isra.0", "f._omp_fn.0"].map(demangle), ["f", "f", "f", "f._omp_fn.0"]);
        assert_eq!(demangle("_Zbroken"), "_Zbroken");
    }
}
