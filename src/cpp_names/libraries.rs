//! The namespaces of C++ libraries whose templates are compiled into the user's program. A project often has a copy of
//! such a library among its own sources, so the path of a file does not always tell.

const NAMESPACES: [&str; 22] = [
    "std::",
    "__gnu_cxx::",
    "boost::",
    "Eigen::",
    "tbb::",
    "thrust::",
    "cub::",
    "cuda::std::",
    "cuda::__",
    "cutlass::",
    "cute::",
    "Kokkos::",
    "KokkosBlas::",
    "KokkosSparse::",
    "RAJA::",
    "alpaka::",
    "amrex::",
    "at::",
    "c10::",
    "torch::",
    "pybind11::",
    "nanobind::",
];

pub fn is_in_library_namespace(name: &str) -> bool {
    NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
}

/// Whether the function is a library's, going by its namespace. Users write functions in such namespaces too, so a
/// known source file must also be in a folder that has the library's name.
pub fn is_from_known_library(name: &str, source_file: Option<&str>) -> bool {
    let is_in_its_folder = |file: &str| {
        let library = name.split("::").next().unwrap_or(name).to_lowercase();
        let folders = file.rsplit_once('/').map_or("", |(folders, _)| folders).to_lowercase();
        folders.split(['/', '-', '.']).any(|word| word == library || (library == "at" && word == "aten"))
    };
    is_in_library_namespace(name) && source_file.is_none_or(is_in_its_folder)
}

/// Whether a namespace inside a library is one that its users never write, such as `detail`, `__cxx11` or
/// `THRUST_300001_SM_900_NS`.
pub(super) fn is_internal_namespace(namespace: &str) -> bool {
    let is_version = namespace.strip_prefix("__").is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()));
    is_version
        || ["detail", "Impl", "impl", "internal", "native", "cuda_cub"].contains(&namespace)
        || ["THRUST_", "CUB_", "CUDA_"].iter().any(|start| namespace.starts_with(start))
}
