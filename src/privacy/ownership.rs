//! Which names in a recording are NVIDIA's, the system's or a framework's. All others are taken for the user's.

use crate::analysis::stacks::{ClassifiedStacks, CodeOwner, Framework, FunctionCall, owner_of, path_in_system_headers};
use crate::recording::{DebuggerKind, Module, ProcessRole, Recording, StackId};
use regex::Regex;
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

const SYSTEM_DIRECTORIES: [&str; 10] = [
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/libexec/",
    "/usr/bin/",
    "/usr/sbin/",
    "/lib/",
    "/lib64/",
    "/bin/",
    "/usr/local/cuda",
    "/usr/local/nvidia/",
];

/// Libraries that are public wherever they are installed.
static PUBLIC_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"^(?:lib(?:cuda|cudadebugger|cudart|cublas|cublasLt|cufft|curand|cusolver|cusparse|cupti|nccl|nvrtc|nvJitLink",
        r"|cudnn(?:_(?:adv|cnn|ops|graph|heuristic|engines_precompiled|engines_runtime_compiled))?",
        r"|nvidia-(?:ml|nvvm|gpucomp|ptxjitcompiler)|sanitizer-(?:public|collection)",
        r"|c|m|pthread|dl|rt|stdc\+\+|c\+\+|gcc_s|gomp|debuginfod|python|jemalloc|tcmalloc(?:_minimal)?|mimalloc)",
        r"|ld|ld-linux-x86-64|\[vdso\])(?:-?[0-9.]+)?$"
    );
    Regex::new(pattern).expect("a fixed pattern")
});

pub fn is_in_system_directory(path: &str) -> bool {
    SYSTEM_DIRECTORIES.iter().any(|directory| path.starts_with(directory))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[derive(Default)]
pub struct PublicNames {
    /// Of modules and executables, without their directories.
    pub files: FxHashSet<String>,
    pub sources: FxHashSet<String>,
    /// Whole, since no user's type can be in them.
    pub symbols: FxHashSet<String>,
    /// Compiled into the user's module, so their template arguments may be the user's.
    pub templates: FxHashSet<String>,
    pub threads: FxHashSet<String>,
}

impl PublicNames {
    pub fn of(recording: &Recording) -> Self {
        let mut public = Self::default();
        for run in &recording.runs {
            let is_tool = |role| {
                matches!(
                    role,
                    ProcessRole::Helper
                        | ProcessRole::Debugger(DebuggerKind::Gdb | DebuggerKind::CudaGdb | DebuggerKind::Sanitizer)
                )
            };
            let tools = run
                .processes
                .iter()
                .filter(|process| is_tool(process.role) || is_in_system_directory(&process.executable));
            public.files.extend(tools.map(|process| file_name(&process.executable).into()));
            let threads = run.threads.iter().filter(|thread| is_tool(run.processes[thread.process.index()].role));
            public.threads.extend(threads.map(|thread| thread.name.clone()));
        }
        public.files.extend(["gdb", "cuda-gdb", "compute-sanitizer", "dbgprof"].map(String::from));
        public.files.extend(
            recording.modules.iter().filter(|module| is_public(module)).map(|module| module.file_name().into()),
        );
        public.templates.extend(["main", "_start"].map(String::from));
        public.add_functions(recording);
        public
    }

    fn add_functions(&mut self, recording: &Recording) {
        let readings = ClassifiedStacks::of(recording);
        let mut users = FxHashSet::default();
        for call in (0..recording.stacks.len()).flat_map(|index| readings.calls(StackId::from_index(index))) {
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

/// For a function in one of the user's modules: whether it is the system's or NVIDIA's all the same.
fn is_compiled_in(call: &FunctionCall) -> bool {
    let by_name = owner_of("", call.symbol());
    match call.source() {
        _ if by_name == CodeOwner::Allocator || call.is_in_mpi() => true,
        _ if call.owner == CodeOwner::Stub => false,
        Some(source) => path_in_system_headers(&source.file).is_some(),
        None => by_name != CodeOwner::User || (call.owner == CodeOwner::Driver && call.api_stem().is_some()),
    }
}

fn is_public(module: &Module) -> bool {
    is_in_system_directory(&module.path)
        || PUBLIC_LIBRARY.is_match(module.short_name())
        || Framework::of(module).is_some()
}
