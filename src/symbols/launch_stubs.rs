//! Finds the name of the CUDA kernel that a compiler-generated launch stub launches.

use super::demangle::demangle;
use crate::cpp_names;
use crate::cuda::stubs::{STUB_MARK, StubNamingScheme, kernel_in_stub};

/// Returns the kernel that the function with this symbol launches, if the function is a launch stub.
pub fn launched_kernel(symbol: &str) -> Option<String> {
    Some(match kernel_in_stub(symbol)? {
        StubNamingScheme::Mangled(kernel) => cpp_names::demangle(&kernel).unwrap_or(kernel),
        StubNamingScheme::Marked => demangle(symbol).replacen(STUB_MARK, "", 1),
    })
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
