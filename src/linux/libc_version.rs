//! Asks the C library of this machine for its version.

#[cfg(target_env = "gnu")]
pub fn libc_version() -> Option<String> {
    // SAFETY: glibc returns a static string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    Some(format!("glibc {}", version.to_string_lossy()))
}

#[cfg(not(target_env = "gnu"))]
pub fn libc_version() -> Option<String> {
    None
}
