//! The files and folders that are public. A folder alone never makes a file so, since users install their own programs
//! into the system's folders too.

use super::listed;
use crate::analysis::stacks::{is_installed_package, is_library_path, path_in_system_headers, python_package};
use crate::cuda::libraries::{PUBLISHED_PATTERN, TOOLKIT_TARGETS};
use crate::privacy::text::{file_name, pattern};
use regex::Regex;
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

const PYTHON_PACKAGES: &str =
    "cuda cupy cupy_backends cupyx functorch jax jaxlib llvmlite numba numpy nvidia scipy torch torchgen triton";

static SYSTEM_FILES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| listed(include_str!("system_files.txt")));
static PYTHON_MODULES: LazyLock<FxHashSet<&str>> = LazyLock::new(|| listed(include_str!("python_modules.txt")));
static CPP_HEADERS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| listed(include_str!("cpp_headers.txt")));

/// Matches the names that are distinct enough to be public wherever the file is.
static PUBLIC_ANYWHERE: LazyLock<Regex> = LazyLock::new(|| {
    let libraries = [
        PUBLISHED_PATTERN,
        r"stdc\+\+|c\+\+|gcc_s|gomp|pthread|debuginfod|jemalloc|tcmalloc(?:_minimal)?|mimalloc|python(?:[0-9.]+[dt]?)?",
        "torch(?:_(?:cpu|cuda|cuda_linalg|global_deps|nvshmem|python))?|c10(?:_cuda)?",
    ];
    let names = [
        &format!(r"lib(?:{})(?:-[0-9.]+|-[0-9a-f]{{8}})?\.so(?:\.[0-9]+)*", libraries.join("|")),
        // A project's own stand-in for MPI has no version.
        r"lib(?:mpi(?:_(?:cray|cxx|gnu|intel|mpifh|nvidia|usempif08)[_0-9]*)?|mpich|mpifort|open-pal|open-rte|pmix)\.so(?:\.[0-9]+)+",
        // These short names are glibc's only with its versions.
        r"lib[cm]\.so\.6|libdl\.so\.2|(?:lib(?:c|m|dl)|ld)-2\.[0-9]+\.so|ld-linux-(?:x86-64\.so\.2|aarch64\.so\.1)|\[vdso\]",
        r"(?:(?:x86_64|aarch64)-(?:conda-)?linux-gnu-)?gdb(?:server|-multiarch|-[0-9.]+)?",
        r"cuda-gdb(?:server|-minimal|-python[0-9.]*(?:-tui)?)?|NvDebugAgent|cudbgprocess",
        r"compute-sanitizer|TreeLauncherSubreaper|python[23]\.[0-9]+[dt]?|dbgprof",
    ];
    pattern(&format!("^(?:{})$", names.join("|")))
});
static LIBRARY_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(lib.+?)(?:-[0-9.]+)?\.so(?:\.[0-9]+)*$"));
static PYTHON_FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.(?:py|so(?:\.[0-9]+)*)$|/bin/ptxas$"));
static FROZEN_MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^<frozen (\w+)(?:\.(?:_bootstrap|_bootstrap_external|machinery|util))?>$"));

/// Matches the start of what [`path_in_system_headers`] returns, if the header belongs to a compiler, glibc or CUDA.
static HEADER_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let in_system_folder = r"(?:(?:x86_64|aarch64)-linux-gnu/)?(?:c\+\+|bits|sys|crt|cub|cuda|thrust)/";
    let directly_there = r"(?:ctype|math|pthread|stdio|stdlib|string|unistd|cuda_runtime|cuda_runtime_api)\.h$";
    let elsewhere =
        format!(r"/include/c\+\+/|/rustc/[0-9a-f]{{40}}/library/|(?:{})include/", TOOLKIT_TARGETS.join("|"));
    pattern(&format!("^(?:/usr/include/(?:{in_system_folder}|{directly_there})|{elsewhere})"))
});
static HEADER_FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.(?:h|hpp|tcc|inl|cuh|rs)$"));

/// Matches a folder that every machine has, or that NVIDIA's installers make.
static COMMON_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let system =
        r"usr|local|opt|tmp|s?bin|lib(?:32|64|exec)?|include|(?:x86_64|aarch64|sbsa)-linux(?:-gnu)?|gconv|wsl|\.\.?|~";
    let nvidia = r"nvidia|cuda(?:-[0-9.]+|-gdb)?|targets|compute-sanitizer|extras|CUPTI|compat";
    pattern(&format!("^(?:(?:{system}|{nvidia})?/)*$"))
});

/// `folder` is empty or ends in a slash.
pub fn is_common_folder(folder: &str) -> bool {
    COMMON_FOLDER.is_match(folder)
}

/// Whether a program or a library is public. Its name is then public too, and so are the names of its functions.
pub fn is_public_binary(path: &str) -> bool {
    let name = file_name(path);
    PUBLIC_ANYWHERE.is_match(name)
        || ["/bin/python", "/bin/python3"].iter().any(|end| path.ends_with(end))
        || (is_name_of_system_file(name) && is_library_path(path))
        || public_python_path(path).is_some()
}

pub fn is_name_of_system_file(name: &str) -> bool {
    let library = LIBRARY_NAME.captures(name).and_then(|found| found.get(1));
    SYSTEM_FILES.contains(library.map_or(name, |library| library.as_str()))
}

/// For a file of Python's standard library or of a well-known package, its path without the folders above those.
pub fn public_python_path(path: &str) -> Option<String> {
    if let Some(frozen) = FROZEN_MODULE.captures(path) {
        return PYTHON_MODULES.contains(&frozen[1]).then(|| path.into());
    }
    if !PYTHON_FILE.is_match(path) {
        return None;
    }
    let package = python_package(path)?;
    if !is_installed_package(path) {
        let start = path.rfind("/python3.")?;
        return PYTHON_MODULES.contains(package).then(|| format!("/lib{}", &path[start..]));
    }
    let (_, inside) = path.rsplit_once("-packages/")?;
    let (folder, _) = inside.split_once('/')?;
    // A wheel keeps the libraries that it needs in a folder beside its package.
    let folder = folder.strip_suffix(".libs").unwrap_or(folder);
    PYTHON_PACKAGES.split(' ').any(|known| known == folder).then(|| format!("/site-packages/{inside}"))
}

/// For a header of a compiler, of glibc or of CUDA, its path without the folders above theirs.
pub fn public_header_path(path: &str) -> Option<&str> {
    let part = path_in_system_headers(path)?;
    let is_header = HEADER_FILE.is_match(part) || CPP_HEADERS.contains(file_name(part));
    (is_header && HEADER_FOLDER.is_match(part) && !part.contains("/../")).then_some(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_is_public_by_its_name_and_never_by_its_folder_alone() {
        let public = [
            "/srv/sdk/libcudadebugger.so.580.178.04",
            "/lib64/libm-2.28.so",
            "/srv/sdk/libmpi.so.40.30.4",
            "/srv/env/bin/python",
            "/usr/lib/x86_64-linux-gnu/libz.so.1.3",
            "/usr/bin/timeout",
            "/srv/sdk/bin/cuda-gdb-python3.12-tui",
            "/srv/env/lib/python3.12/site-packages/numpy.libs/libscipy_openblas64_-61654e39.so",
            "/srv/env/lib/python3.12/lib-dynload/_json.cpython-312-x86_64-linux-gnu.so",
        ];
        assert_eq!(public.iter().find(|path| !is_public_binary(path)), None);
        let own = [
            "/usr/bin/kestrel",
            "/usr/lib/libkestrel.so.1",
            "/usr/local/cuda/bin/kestrel",
            "/srv/build/libtorch_kestrel.so",
            "/srv/build/libmpi_kestrel.so",
            "/srv/build/libcuda.so.kestrel",
            "/srv/build/libmpi.so",
            "/srv/build/python",
            "/srv/build/librt.so",
            "/srv/build/sort",
            "/srv/build/kestrel-gdb-test",
            "/usr/lib/python3/dist-packages/kestrel/core.so",
            "/usr/lib/python3.12/lib-dynload/kestrel.so",
            "/srv/env/lib/python3.12/site-packages/torch-kestrel/ops.so",
        ];
        assert_eq!(own.iter().find(|path| is_public_binary(path)), None);
    }

    #[test]
    fn a_header_that_the_user_installed_is_not_the_systems() {
        assert_eq!(public_header_path("/srv/gcc/include/c++/13/vector"), Some("/include/c++/13/vector"));
        let own = ["/usr/include/kestrel.h", "/usr/include/kestrel/grid.h", "/srv/rustc/kestrel/main.rs"];
        assert_eq!(own.map(public_header_path), [None; 3]);
    }
}
