//! Lists the copies of CUPTI that are installed. The tracer loads the first one that the driver supports.

use crate::cuda::libraries::{CUPTI_FILE_PREFIX, CUPTI_VERSIONS, TOOLKIT_PROGRAMS};
use crate::launch::TargetProgram;
use std::path::{Path, PathBuf};

/// The folders that can hold CUPTI in a toolkit or a conda environment.
const TOOLKIT_FOLDERS: [&str; 6] = [
    "lib64",
    "extras/CUPTI/lib64",
    "lib",
    "targets/x86_64-linux/lib",
    "targets/sbsa-linux/lib",
    "targets/aarch64-linux/lib",
];

/// The pip of Debian, Ubuntu and Fedora installs below the first, although its Python is below the second.
const SYSTEM_PREFIXES: [&str; 2] = ["/usr/local", "/usr"];

/// A Python program may import a framework later, which then gets the copy that the tracer has loaded. So for Python and
/// for scripts, the copy of the Python environment comes first.
pub fn cupti_files(program: &TargetProgram, debugger: Option<&Path>) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let prefix_of = |tool: &Path| Some(tool.parent()?.parent()?.to_owned());
    let prefix_on_path = |name| prefix_of(&which::which(name).ok()?);
    let interpreter = program.interpreter.first().map_or(&*program.path, Path::new);

    let pythons = [prefix_of(interpreter), prefix_on_path("python3"), variable("HOME").map(|home| home.join(".local"))];
    let prefixes = pythons.into_iter().flatten().chain(SYSTEM_PREFIXES.map(PathBuf::from));
    let in_wheels: Vec<_> = prefixes.flat_map(|prefix| wheel_folders(&prefix)).collect();
    let toolkits = [
        variable("CUDA_HOME"),
        variable("CUDA_PATH"),
        debugger.and_then(prefix_of),
        prefix_on_path("nvcc"),
        variable("CONDA_PREFIX"),
        Path::new(TOOLKIT_PROGRAMS).parent().map(Path::to_owned),
    ];
    let in_toolkits = std::env::split_paths(&variable("LD_LIBRARY_PATH").unwrap_or_default())
        .chain(toolkits.iter().flatten().flat_map(|root| TOOLKIT_FOLDERS.map(|folder| root.join(folder))))
        .collect();
    let may_be_python = !program.interpreter.is_empty() || has_name_starting_with(interpreter, "python");
    let folders = if may_be_python { [in_wheels, in_toolkits] } else { [in_toolkits, in_wheels] };

    let names = CUPTI_VERSIONS.iter().map(|version| PathBuf::from(format!("{CUPTI_FILE_PREFIX}{version}")));
    let candidates = folders.iter().flatten().flat_map(|folder| names.clone().map(move |name| folder.join(name)));
    let found = candidates.filter(|file| file.exists()).filter_map(|file| std::path::absolute(file).ok());
    // The loader looks for a bare name in the system's own folders.
    found.chain(names.clone()).collect()
}

/// The folders in which NVIDIA's wheels keep their libraries.
fn wheel_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&prefix.join("lib"), "python3")
        .chain(entries(&prefix.join("lib64"), "python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|packages| python.join(packages).join("nvidia")))
        .flat_map(|nvidia| entries(&nvidia, "cu"))
        .map(|package| package.join("lib"))
}

fn entries(folder: &Path, start: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    all.map(|entry| entry.path()).filter(move |path| has_name_starting_with(path, start))
}

fn has_name_starting_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}
