//! Which names in a recording are NVIDIA's, the system's or a framework's. All others are taken for the user's.

use crate::analysis::stacks::{
    ClassifiedStacks, CodeCategory, FunctionOnStack, RuntimeFramework, is_installed_package, owner_of,
    path_in_system_headers, python_package,
};
use crate::cpp_names::is_from_known_library;
use crate::cuda::libraries;
use crate::debugger;
use crate::recording::{Module, ProcessRole, Recording, StackId};
use regex::Regex;
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

const SYSTEM_DIRECTORIES: [&str; 8] =
    ["/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/usr/bin/", "/usr/sbin/", "/lib/", "/lib64/", "/bin/"];

/// Matches the libraries that are public wherever they are installed.
static PUBLIC_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    let system =
        r"c|m|pthread|dl|rt|stdc\+\+|c\+\+|gcc_s|gomp|debuginfod|python|jemalloc|tcmalloc(?:_minimal)?|mimalloc";
    let nvidia = libraries::PUBLISHED_PATTERN;
    Regex::new(&format!(r"^(?:lib(?:{nvidia}|{system})|ld|ld-linux-x86-64|\[vdso\])(?:-?[0-9.]+)?$"))
        .expect("a fixed pattern")
});

pub fn is_in_system_directory(path: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory)) || libraries::is_in_install_directory(path)
}

/// For a file of Python's standard library or of a well-known package, its path without the folders above those.
pub fn public_python_path(path: &str) -> Option<String> {
    const PACKAGES: [&str; 10] =
        ["torch", "triton", "cupy", "cupy_backends", "jax", "jaxlib", "numba", "llvmlite", "numpy", "scipy"];
    if ["<frozen importlib", "<frozen runpy>"].iter().any(|start| path.starts_with(start)) {
        return Some(path.into());
    }
    let package = python_package(path)?;
    let folder = match is_installed_package(path) {
        true => PACKAGES.contains(&package).then(|| path.rfind("-packages/"))??,
        false => return path.rfind("/python3.").map(|at| format!("/lib{}", &path[at..])),
    };
    Some(format!("/site{}", &path[folder..]))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The names that `--anonymize` keeps.
#[derive(Default)]
pub struct NamesKeptWhenAnonymizing {
    /// The file names of modules and executables.
    pub files: FxHashSet<String>,
    pub sources: FxHashSet<String>,
    /// Functions in public modules. Their whole names are kept, since no type of the user's can be in them.
    pub symbols: FxHashSet<String>,
    /// Public functions that were compiled into the user's module. Their template arguments may be the user's types.
    pub templates: FxHashSet<String>,
    pub threads: FxHashSet<String>,
    /// Files of libraries that only their namespace shows to be library code. Their names are not kept.
    pub library_sources: FxHashSet<String>,
}

impl NamesKeptWhenAnonymizing {
    pub fn of(recording: &Recording) -> Self {
        let mut public = Self::default();
        for run in &recording.runs {
            let is_tool = |role| match role {
                ProcessRole::Debugger(kind) => debugger::by_kind(kind).is_some(),
                role => role == ProcessRole::Helper,
            };
            let tools = run
                .processes
                .iter()
                .filter(|process| is_tool(process.role) || is_in_system_directory(&process.executable));
            public.files.extend(tools.map(|process| file_name(&process.executable).into()));
            let threads = run.threads.iter().filter(|thread| is_tool(run.processes[thread.process.index()].role));
            public.threads.extend(threads.map(|thread| thread.name.clone()));
        }
        public.files.extend(debugger::ALL.iter().map(|debugger| debugger.name()).chain(["dbgprof"]).map(String::from));
        public.files.extend(
            recording.modules.iter().filter(|module| is_public(module)).map(|module| module.file_name().into()),
        );
        public.templates.extend(["main", "_start"].map(String::from));
        public.add_functions(recording);
        public
    }

    fn add_functions(&mut self, recording: &Recording) {
        let stacks = ClassifiedStacks::of(recording);
        let mut users = FxHashSet::default();
        for call in (0..recording.stacks.len()).flat_map(|index| stacks.calls(StackId::from_index(index))) {
            let Some(name) = call.symbol() else { continue };
            let add = |set: &mut FxHashSet<String>, text: &str| _ = set.contains(text) || set.insert(text.into());
            if call.module.is_some_and(|module| self.files.contains(module.file_name())) {
                add(&mut self.symbols, name);
                call.source().into_iter().for_each(|source| add(&mut self.sources, &source.file));
            } else if call.source().is_some_and(|source| public_python_path(&source.file).is_some()) {
                add(&mut self.symbols, name);
            } else if is_compiled_in(&call) {
                add(&mut self.templates, name);
            } else {
                users.insert(name);
                let source = call.source().filter(|source| is_from_known_library(name, Some(&source.file)));
                source.into_iter().for_each(|source| add(&mut self.library_sources, &source.file));
            }
        }
        self.templates.retain(|name| !users.contains(&**name) || name == "main" || name == "_start");
    }
}

/// Whether a function in one of the user's modules comes from the system or from NVIDIA.
fn is_compiled_in(call: &FunctionOnStack) -> bool {
    let by_name = owner_of("", call.symbol());
    match call.source() {
        _ if by_name == CodeCategory::Allocator || call.is_in_mpi() || call.is_go_entry_point() => true,
        _ if call.owner == CodeCategory::Stub => false,
        Some(source) => path_in_system_headers(&source.file).is_some(),
        None => by_name != CodeCategory::User || call.api_name().is_some(),
    }
}

fn is_public(module: &Module) -> bool {
    is_in_system_directory(&module.path)
        || public_python_path(&module.path).is_some()
        || PUBLIC_LIBRARY.is_match(module.short_name())
        || RuntimeFramework::of(module).is_some()
}
