//! Which names in a recording are NVIDIA's, the system's or a framework's. All others are taken for the user's.

use crate::analysis::stacks::{ClassifiedStacks, CodeOwner, Framework, FunctionCall, owner_of, path_in_system_headers};
use crate::cpp_names::is_in_library_namespace;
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
    SYSTEM_DIRECTORIES.iter().chain(&libraries::INSTALL_DIRECTORIES).any(|directory| path.starts_with(directory))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The names that `--anonymize` keeps.
#[derive(Default)]
pub struct PublicNames {
    /// The file names of modules and executables.
    pub files: FxHashSet<String>,
    pub sources: FxHashSet<String>,
    /// Functions in public modules. Their whole names are kept, since no type of the user's can be in them.
    pub symbols: FxHashSet<String>,
    /// Public functions that were compiled into the user's module. Their template arguments may be the user's types.
    pub templates: FxHashSet<String>,
    pub threads: FxHashSet<String>,
}

impl PublicNames {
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
            } else if is_compiled_in(&call) {
                add(&mut self.templates, name);
            } else {
                users.insert(name);
            }
        }
        self.templates.retain(|name| !users.contains(&**name) || name == "main" || name == "_start");
    }
}

/// Whether a function in one of the user's modules comes from the system or from NVIDIA.
fn is_compiled_in(call: &FunctionCall) -> bool {
    let by_name = owner_of("", call.symbol());
    match call.source() {
        _ if by_name == CodeOwner::Allocator || call.is_in_mpi() || call.is_go_entry_point() => true,
        _ if call.owner == CodeOwner::Stub => false,
        _ if call.symbol().is_some_and(is_in_library_namespace) => true,
        Some(source) => path_in_system_headers(&source.file).is_some(),
        None => by_name != CodeOwner::User || call.api_name().is_some(),
    }
}

fn is_public(module: &Module) -> bool {
    is_in_system_directory(&module.path)
        || PUBLIC_LIBRARY.is_match(module.short_name())
        || Framework::of(module).is_some()
}
