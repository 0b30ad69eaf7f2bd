//! The kernel behind a compiler's launch stub.

use super::demangle::{cpp, demangle};

const STUB: &str = "__device_stub__";

/// The kernel that the function with this symbol launches, if it is a stub.
pub fn launched_kernel(symbol: &str) -> Option<String> {
    let at = symbol.find(STUB)?;
    let (before, rest) = symbol.split_at(at);
    // In a mangled symbol the stub's own name has its length in front.
    let unprefixed = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let length = before[unprefixed.len()..].parse().ok();
    let inner = length.and_then(|length| rest.get(..length)).unwrap_or(rest).strip_prefix(STUB)?;
    if inner.starts_with('Z') && inner[1..].starts_with(|c: char| c.is_ascii_digit() || "NLZS".contains(c)) {
        // nvcc: the rest is the kernel's own symbol, less its first underscore.
        let kernel = format!("_{inner}");
        return Some(cpp(&kernel).unwrap_or(kernel));
    }
    // clang marks the kernel's last name, and keeps its namespace and template arguments.
    Some(demangle(symbol).replacen(STUB, "", 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_the_kernel_out_of_a_stub() {
        let kernel = |symbol| launched_kernel(symbol).unwrap();
        assert_eq!(kernel("_ZL46__device_stub__ZN3sim3gpu7advanceILj256EEEvPfjPfj"), "sim::gpu::advance<256>");
        assert_eq!(kernel("_Z26__device_stub__Z5scalePfifPfif"), "scale");
        assert_eq!(kernel("__device_stub__ZN4tide7limiterEPfi"), "tide::limiter");
        assert_eq!(kernel("_ZN4tide19__device_stub__fluxILi3EEEvPf"), "tide::flux<3>");
        assert_eq!(kernel("__device_stub__Zero"), "Zero");
    }

    #[test]
    fn other_functions_launch_nothing() {
        assert_eq!(launched_kernel("_ZN4tide4stepEv"), None);
        assert_eq!(launched_kernel("_ZN4tide26__wrapper__device_stub_fluxILi3EEEvRPf"), None);
    }
}
