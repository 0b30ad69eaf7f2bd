//! Whose code a function is.

use crate::cuda::{libraries, stubs};
use crate::debugger::gdb::JIT_REGISTRATION_FUNCTION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CodeCategory {
    /// Code that the user wrote.
    User,
    /// Code from the system's folders, installed packages and the toolkit's headers, unless it is one of the kinds below.
    Library,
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

impl CodeCategory {
    /// Whether the code is part of the program and not of what it runs on.
    pub fn is_application(self) -> bool {
        matches!(self, Self::User | Self::Library)
    }

    pub fn is_cuda(self) -> bool {
        matches!(self, Self::Stub | Self::Driver | Self::Backend)
    }
}

/// `module` is a short name, such as `libcuda`. The names alone do not tell library code from the user's, so both are
/// [`CodeCategory::User`] here.
pub fn owner_of(module: &str, function: Option<&str>) -> CodeCategory {
    const SYSTEM: [&str; 19] = [
        "libc",
        "libm",
        "libmvec",
        "libpthread",
        "libdl",
        "librt",
        "libutil",
        "libresolv",
        "libanl",
        "libnsl",
        "libcrypt",
        "libstdc++",
        "libc++",
        "libc++abi",
        "libgcc_s",
        "libasan",
        "libtsan",
        "libubsan",
        "[vdso]",
    ];
    // Up to 2.33, glibc's files have its version in their names, as in `libm-2.28.so`.
    let unversioned = module.split_once("-2.").map_or(module, |(name, _)| name);
    let starts = |starts: &[&str]| starts.iter().any(|start| module.starts_with(start));
    let name = function.unwrap_or_default();
    if is_heap_function(name) || starts(&["libjemalloc", "libtcmalloc", "libmimalloc"]) {
        CodeCategory::Allocator
    } else if libraries::is_backend(module) {
        CodeCategory::Backend
    } else if libraries::is_driver_or_runtime(module) || libraries::is_static_runtime(name) {
        CodeCategory::Driver
    } else if stubs::is_stub(name) {
        CodeCategory::Stub
    } else if name == JIT_REGISTRATION_FUNCTION
        || SYSTEM.contains(&unversioned)
        || is_loader(module)
        || module.starts_with("libnss_")
        || libraries::is_sanitizer_support(module)
    {
        CodeCategory::System
    } else {
        CodeCategory::User
    }
}

pub fn is_loader(module: &str) -> bool {
    ["ld-linux", "ld-2.", "ld-musl"].iter().any(|start| module.starts_with(start))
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
        assert_eq!(owner("__cudart841"), CodeCategory::Driver);
        assert_eq!(owner("cudaLaunchKernel"), CodeCategory::Driver);
        assert_eq!(owner("cudaCheck"), CodeCategory::User);
        assert_eq!(owner("operator delete[]"), CodeCategory::Allocator);
        assert_eq!(owner("je_malloc"), CodeCategory::Allocator);
        assert_eq!(owner("free_list_pop"), CodeCategory::User);
        assert_eq!(["cudaInit", "cudaFreeBuffers", "cudaMemcpyHalo"].map(owner), [CodeCategory::User; 3]);
        let system = ["libm-2.28", "libdl-2.17", "libnss_files-2.31", "libInterceptorInjectionTarget"];
        assert_eq!(system.map(|module| owner_of(module, None)), [CodeCategory::System; 4]);
        assert_eq!(owner_of("libcudadebugger", None), CodeCategory::Backend);
        assert_eq!(owner_of("libcudnn", None), CodeCategory::User);
    }
}
