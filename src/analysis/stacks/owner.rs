//! Whose code a function is.

use crate::cuda::{libraries, stubs};
use crate::debugger::gdb::JIT_REGISTRATION_FUNCTION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CodeOwner {
    /// The program and the libraries that it chose.
    User,
    /// The C and C++ runtimes, the loader and the vDSO.
    System,
    Allocator,
    /// What a compiler puts between `kernel<<<…>>>` and the runtime.
    Stub,
    /// The CUDA runtime, static or not, and the driver.
    Driver,
    /// The debugger's code inside the program.
    Backend,
}

impl CodeOwner {
    pub fn is_cuda(self) -> bool {
        matches!(self, Self::Stub | Self::Driver | Self::Backend)
    }
}

/// `module` is a short name, such as `libcuda`.
pub fn owner_of(module: &str, function: Option<&str>) -> CodeOwner {
    const SYSTEM: [&str; 9] =
        ["libc", "libm", "libpthread", "libdl", "librt", "libstdc++", "libc++", "libgcc_s", "[vdso]"];
    let starts = |starts: &[&str]| starts.iter().any(|start| module.starts_with(start));
    let name = function.unwrap_or_default();
    if is_heap_function(name) || starts(&["libjemalloc", "libtcmalloc", "libmimalloc"]) {
        CodeOwner::Allocator
    } else if libraries::is_backend(module) {
        CodeOwner::Backend
    } else if libraries::is_driver_or_runtime(module) || libraries::is_static_runtime(name) {
        CodeOwner::Driver
    } else if stubs::is_stub(name) {
        CodeOwner::Stub
    } else if name == JIT_REGISTRATION_FUNCTION
        || SYSTEM.contains(&module)
        || is_loader(module)
        || starts(&["libc-2.", "libpthread-2."])
    {
        CodeOwner::System
    } else {
        CodeOwner::User
    }
}

/// If the file is a header of the system or of the CUDA toolkit, or is in Rust's standard library, returns the end of
/// its path from the folder that shows this.
pub fn path_in_system_headers(file: &str) -> Option<&str> {
    let has_version = |part: &&str| {
        let next = part.strip_prefix("/include/c++/").map(|rest| rest.trim_start_matches('v'));
        next.is_none_or(|next| next.starts_with(|c: char| c.is_ascii_digit()))
    };
    let marks = ["/usr/include/", "/include/c++/", "/rustc/", libraries::TOOLKIT_HEADERS];
    marks.iter().filter_map(|mark| Some(&file[file.find(mark)?..])).find(has_version)
}

pub fn is_loader(module: &str) -> bool {
    ["ld-linux", "ld-2."].iter().any(|start| module.starts_with(start))
}

/// Knows the exported entry points, which are named even without libc's debug symbols, and the inner functions that they
/// jump to without leaving a frame.
fn is_heap_function(name: &str) -> bool {
    const ENTRIES: [&str; 16] = [
        "malloc",
        "free",
        "cfree",
        "calloc",
        "realloc",
        "reallocarray",
        "memalign",
        "posix_memalign",
        "aligned_alloc",
        "valloc",
        "pvalloc",
        "malloc_trim",
        "free_sized",
        "mallocx",
        "sdallocx",
        "malloc2",
    ];
    const INNER: [&str; 8] = [
        "_int_malloc",
        "_int_free",
        "_int_free_chunk",
        "_int_realloc",
        "_int_memalign",
        "_mid_memalign",
        "malloc_consolidate",
        "munmap_chunk",
    ];
    let prefixes = ["__GI___libc_", "__libc_", "_rjem_", "je_", "tc_", "mi_"];
    let entry = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    ENTRIES.contains(&entry)
        || INNER.contains(&name)
        || name.starts_with("operator new")
        || name.starts_with("operator delete")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_inside_the_programs_own_file() {
        let owner = |name| owner_of("app", Some(name));
        assert_eq!(owner("__cudart841"), CodeOwner::Driver);
        assert_eq!(owner("cudaLaunchKernel"), CodeOwner::Driver);
        assert_eq!(owner("cudaCheck"), CodeOwner::User);
        assert_eq!(owner("operator delete[]"), CodeOwner::Allocator);
        assert_eq!(owner("je_malloc"), CodeOwner::Allocator);
        assert_eq!(owner("free_list_pop"), CodeOwner::User);
        assert_eq!(owner_of("libcudadebugger", None), CodeOwner::Backend);
        assert_eq!(owner_of("libcudnn", None), CodeOwner::User);
    }
}
