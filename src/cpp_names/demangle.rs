//! Demangles C++ symbols.

use super::syntax::without_parameters;
use crate::recording::NAME_LIMIT;
use cpp_demangle::{DemangleOptions, Symbol};

/// Returns the name without parameters and return type. `None` if the symbol is not one of C++.
pub fn demangle(symbol: &str) -> Option<String> {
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

/// Returns the list of parameters with its parentheses, such as `(float*, int) const`.
pub fn parameters(symbol: &str) -> Option<String> {
    symbol.strip_prefix("_Z")?;
    let mut whole = LengthLimitedString::default();
    Symbol::new(symbol).ok()?.structured_demangle(&mut whole, &DemangleOptions::new().no_return_type()).ok()?;
    Some(whole.0[without_parameters(&whole.0).len()..].into())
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
