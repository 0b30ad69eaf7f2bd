//! Undoes what glibc does to the environment of a program that has file capabilities.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

/// After `setcap`, glibc's loader drops variables such as `LD_LIBRARY_PATH`, which the profiled program needs. Their text is
/// still on the stack, between the last argument and the executable's name. This must be called before any thread starts.
pub fn restore_environment() {
    let has_own_ids =
        nix::unistd::geteuid() == nix::unistd::getuid() && nix::unistd::getegid() == nix::unistd::getgid();
    // SAFETY: getauxval takes only a number.
    if unsafe { libc::getauxval(libc::AT_SECURE) } == 0 || !has_own_ids {
        return;
    }
    let Some([start, end]) = environment_bounds() else { return };
    let mut at = start;
    while at < end {
        // SAFETY: the kernel put strings that end in a zero byte there, and that part of the stack is never unmapped.
        let entry = unsafe { CStr::from_ptr(at as *const c_char) }.to_bytes();
        at += entry.len() + 1;
        let mut parts = entry.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        if let (Some(name), Some(value)) = (parts.next(), parts.next())
            && !name.is_empty()
            && std::env::var_os(name).is_none()
        {
            // SAFETY: no other thread exists yet.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

/// `/proc/self/environ` belongs to root in such a process, but `stat` gives its addresses in fields 50 and 51.
fn environment_bounds() -> Option<[usize; 2]> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(50 - 3).map(|field| field.parse().ok());
    Some([fields.next()??, fields.next()??])
}
