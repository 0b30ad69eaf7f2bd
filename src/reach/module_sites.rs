//! Finds the places in one module that must be hooked, and what the agent must know of it.

use super::agent::{Decision, ProcessField};
use super::names::{FittingFunction, fitting_functions};
use super::settings::ReachSettings;
use crate::arch::ElfAddress;
use crate::arch::patching::{HOOKS_DRIVER, SyscallSite, syscall_sites};
use crate::arch::syscalls::Syscall;
use crate::arch::syscalls::numbers;
use crate::cpp_names::FunctionPattern;
use crate::cuda::driver::{WSL_FORWARDING_FOLDER, is_driver_file};
use crate::cuda::handles::{self, LaunchCall};
use crate::linux::procfs::MemoryMapping;
use crate::symbols::{DebugEntries, ElfImage, FunctionList};
use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};

/// The dynamic loader calls this function before and after each change to the list of libraries.
const LOADER_FUNCTION: &str = "_dl_debug_state";
/// glibc's `r_debug`, and the offset of its field that is zero once the change is complete.
const LOADER_STATE: (&str, i64) = ("_r_debug", 24);
/// Go makes system calls without libc.
const GO_SECTION: &str = ".go.buildinfo";
/// Go turns a fault into a panic, and calls this once nothing has recovered from it.
const GO_FATAL_PANIC: &str = "runtime.fatalpanic";
/// The launcher ends the process before this returns.
const ABORT_JOB: &str = "PMPI_Abort";
/// The runtimes of the sanitizers end a process without libc.
const SANITIZER_SYMBOL: &str = "__sanitizer_set_death_callback";
const WRITE_FUNCTIONS: [(&str, i64); 2] = [("write", libc::SYS_write), ("writev", libc::SYS_writev)];
/// What the agent uses of the C library.
const STREAM_SYMBOLS: [(ProcessField, &str); 5] = [
    (ProcessField::StandardOutput, "_IO_2_1_stdout_"),
    (ProcessField::StandardError, "_IO_2_1_stderr_"),
    (ProcessField::LockStream, "ftrylockfile"),
    (ProcessField::FlushStream, "fflush"),
    (ProcessField::UnlockStream, "funlockfile"),
];
const PYTHON_SYMBOLS: [(ProcessField, &str); 2] = [
    (ProcessField::PythonIsInitialized, "Py_IsInitialized"),
    (ProcessField::PythonThreadState, "PyGILState_GetThisThreadState"),
];
/// What the agent uses of the driver. A driver has each group as a whole, or not at all.
const NAMING_SYMBOLS: [(ProcessField, &str); 2] =
    [(ProcessField::NameOfFunction, "cuFuncGetName"), (ProcessField::NameOfKernel, "cuKernelGetName")];
const CAPTURE_SYMBOL: (ProcessField, &str) = (ProcessField::IsCapturing, "cuStreamIsCapturing");
const GRAPH_SYMBOLS: [(ProcessField, &str); 4] = [
    (ProcessField::NodesOfGraph, "cuGraphGetNodes"),
    (ProcessField::TypeOfNode, "cuGraphNodeGetType"),
    (ProcessField::KernelOfNode, "cuGraphKernelNodeGetParams_v2"),
    (ProcessField::GraphOfNode, "cuGraphChildGraphNodeGetGraph"),
];
const PROBE_SYMBOLS: [(ProcessField, &str); 4] = [
    (ProcessField::LoadLibrary, "cuLibraryLoadData"),
    (ProcessField::KernelOfLibrary, "cuLibraryGetKernel"),
    (ProcessField::LaunchKernel, "cuLaunchKernel"),
    (ProcessField::QueryStream, "cuStreamQuery"),
];
/// Standard output in glibc and in musl, and the bit of its first word that `setvbuf` sets for line buffering.
const LINE_BUFFERING_FLAGS: [(&str, u64); 2] = [("_IO_2_1_stdout_", 0x200), ("__stdout_FILE", 64)];

#[derive(Clone, Debug)]
pub enum HookPurpose {
    Function(FunctionPurpose),
    /// `None` stands for a place that makes any call.
    SystemCall(Option<Syscall>),
    /// An instruction at which the agent has a test.
    Place(Decision),
}

#[derive(Clone, Debug)]
pub enum FunctionPurpose {
    Loader,
    Counted(FittingFunction),
    Launch(&'static LaunchCall),
    Instantiate,
    Unload,
    /// The process is about to lose its work on the GPU.
    EndGpuWork,
    Exit,
    AbortJob,
    FatalPanic,
    ReadVariable,
    TestTerminal,
    /// The C library's function for this system call.
    Write(Syscall),
}

impl HookPurpose {
    pub fn is_launch(&self) -> bool {
        matches!(self, Self::Function(FunctionPurpose::Launch(_)))
    }
}

impl FunctionPurpose {
    pub fn counted_function(&self) -> Option<&FittingFunction> {
        if let Self::Counted(function) = self { Some(function) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct FunctionSite {
    pub purpose: FunctionPurpose,
    pub address: ElfAddress,
    pub size: u64,
}

pub struct ModuleSites {
    pub path: PathBuf,
    /// In a container, dbgprof finds the file at another path than the program does.
    pub readable_path: PathBuf,
    pub image: ElfImage,
    /// The highest address comes first.
    pub functions: Vec<FunctionSite>,
    pub system_calls: Vec<SyscallSite>,
    /// The addresses that the agent is given.
    pub agent_fields: Vec<(ProcessField, ElfAddress)>,
    /// A word, and the bit in it that makes standard output line buffered.
    pub line_buffering: Option<(ElfAddress, u64)>,
    /// Only the driver has these. The debugger calls them to wait for the work of a stream.
    pub draining_calls: Option<[ElfAddress; 2]>,
    pub is_go: bool,
    /// It is a C library, or has its own in place of one.
    pub makes_system_calls: bool,
    pub was_searched_for_near_names: Cell<bool>,
    debug_entries: OnceCell<Option<DebugEntries>>,
}

impl ModuleSites {
    pub fn of(mapping: &MemoryMapping, path: &Path, is_executable: bool, settings: &ReachSettings) -> Option<Self> {
        let image = ElfImage::open(path).filter(|_| !mapping.is_deleted)?;
        let file_name = mapping.path.file_name()?.to_string_lossy();
        let listed = functions_of(&image, &mapping.path);
        let named = |name: &str, purpose: FunctionPurpose| {
            let function = listed.containing(name).into_iter().find(|function| function.symbol == name)?;
            Some(FunctionSite { purpose, address: function.address, size: function.size })
        };
        let (mut functions, mut agent_fields) = (Vec::new(), Vec::new());
        if mapping.is_loader() || (mapping.is_libc() && image.export(LOADER_FUNCTION).is_some()) {
            functions.extend(named(LOADER_FUNCTION, FunctionPurpose::Loader));
            if let Some(state) = image.export(LOADER_STATE.0) {
                agent_fields.push((ProcessField::LoaderState, state.offset(LOADER_STATE.1)));
            }
        }

        let watches_lines = settings.watches_lines();
        let has_libc = mapping.is_libc() || (is_executable && !image.has_section(".interp") && !mapping.is_loader());
        let is_go = image.has_section(GO_SECTION) && is_executable;
        let mut line_buffering = None;
        if has_libc && settings.watches_writes() {
            functions.extend(named("getenv", FunctionPurpose::ReadVariable));
            agent_fields.extend(addresses_of(STREAM_SYMBOLS, |name| image.symbol(name)));
        }
        if has_libc && watches_lines {
            functions.extend(named("isatty", FunctionPurpose::TestTerminal));
            line_buffering = LINE_BUFFERING_FLAGS.iter().find_map(|&(name, bit)| Some((image.symbol(name)?, bit)));
        }
        if watches_lines && (is_executable || file_name.starts_with("libpython")) {
            agent_fields.extend(addresses_of(PYTHON_SYMBOLS, |name| image.export(name)));
        }
        // Before glibc 2.34, libpthread has its own `write` and `sigaction`.
        let makes_system_calls = has_libc || is_go || file_name.starts_with("libpthread");
        let mut system_calls = if makes_system_calls { watched_system_calls(&image, settings) } else { Vec::new() };
        if settings.watches_writes() {
            functions.extend(hooks_before_cancellation(&mut system_calls, named));
        }

        if let Some(text) =
            image.section(".text").filter(|_| !makes_system_calls && image.export(SANITIZER_SYMBOL).is_some())
        {
            let is_exit = |site: &SyscallSite| site.number.is_some_and(|call| call.number() == libc::SYS_exit_group);
            system_calls.extend(syscall_sites(text.data.bytes(), text.address).filter(is_exit));
        }
        // glibc's own call of `exit_group` leaves no room for a jump.
        if has_libc {
            functions.extend(named("_exit", FunctionPurpose::Exit));
        }
        if has_libc && settings.watches_kernels() {
            functions.extend(named("exit", FunctionPurpose::EndGpuWork));
        }
        if is_go {
            functions.extend(named(GO_FATAL_PANIC, FunctionPurpose::FatalPanic));
        }
        if image.export(ABORT_JOB).is_some() {
            functions.extend(named(ABORT_JOB, FunctionPurpose::AbortJob));
        }

        if let Some(target) = settings.target.as_ref().filter(|target| target.line.is_none()) {
            let site = |function: FittingFunction| FunctionSite {
                address: function.address,
                size: function.size,
                purpose: FunctionPurpose::Counted(function),
            };
            functions.extend(fitting_functions(&target.pattern, &listed, &image).into_iter().map(site));
        }
        let mut draining_calls = None;
        if is_driver_file(&file_name)
            && HOOKS_DRIVER
            && !mapping.path.starts_with(WSL_FORWARDING_FOLDER)
            && (settings.target.is_some() || settings.watches_launches())
        {
            let launches = handles::LAUNCH_CALLS.iter().map(|call| (call.name, FunctionPurpose::Launch(call)));
            let instantiations = handles::INSTANTIATE_CALLS.map(|name| (name, FunctionPurpose::Instantiate));
            let unloads = handles::UNLOAD_CALLS.map(|name| (name, FunctionPurpose::Unload));
            let ends = handles::CONTEXT_END_CALLS.map(|name| (name, FunctionPurpose::EndGpuWork));
            let calls = launches.chain(instantiations).chain(unloads).chain(ends);
            functions.extend(calls.filter_map(|(name, purpose)| named(name, purpose)));
            agent_fields.extend(addresses_of(NAMING_SYMBOLS, |name| image.export(name)));
            agent_fields.extend(addresses_of([CAPTURE_SYMBOL], |name| image.export(name)));
            agent_fields.extend(addresses_of(GRAPH_SYMBOLS, |name| image.export(name)));
            agent_fields.extend(addresses_of(PROBE_SYMBOLS, |name| image.export(name)));
            draining_calls = image.export(CAPTURE_SYMBOL.1).zip(image.export("cuStreamSynchronize")).map(Into::into);
        }
        functions.sort_by_key(|site| std::cmp::Reverse(site.address));
        Some(Self {
            path: mapping.path.clone(),
            image,
            functions,
            system_calls,
            agent_fields,
            line_buffering,
            draining_calls,
            is_go,
            makes_system_calls,
            was_searched_for_near_names: Cell::new(false),
            debug_entries: OnceCell::new(),
            readable_path: path.into(),
        })
    }

    pub fn is_of_interest(&self) -> bool {
        !(self.functions.is_empty() && self.system_calls.is_empty() && self.agent_fields.is_empty())
            || self.is_unhooked_driver()
    }

    pub fn is_unhooked_driver(&self) -> bool {
        !HOOKS_DRIVER && is_driver_file(&self.name())
    }

    /// Whether every call with this number that the module makes passes a hook.
    pub fn reports(&self, number: i64) -> bool {
        let is_its_function =
            |site: &FunctionSite| matches!(site.purpose, FunctionPurpose::Write(call) if call.number() == number);
        self.system_calls.iter().any(|site| site.number.is_some_and(|call| call.number() == number))
            || self.functions.iter().any(is_its_function)
    }

    pub fn function_list(&self) -> FunctionList<'_> {
        functions_of(&self.image, &self.path)
    }

    /// The lowest address comes first.
    pub fn counted_functions(&self) -> impl Iterator<Item = &FittingFunction> {
        self.functions.iter().rev().filter_map(|site| site.purpose.counted_function())
    }

    pub fn debug_entries(&self) -> Option<&DebugEntries> {
        self.debug_entries.get_or_init(|| DebugEntries::of(&self.image, &self.readable_path)).as_ref()
    }

    pub fn has_gpu_code(&self) -> bool {
        self.image.has_section(crate::cuda::fatbin::SECTION)
    }

    /// Whether this is the symbol or the name of a kernel's host function.
    pub fn is_kernel(&self, symbol: &str) -> bool {
        let has_stub = || {
            fitting_functions(
                &FunctionPattern::new(&crate::symbols::demangle(symbol)),
                &self.function_list(),
                &self.image,
            )
            .iter()
            .any(|function| function.launches_kernel)
        };
        self.has_gpu_code() && (self.image.registers_kernel(symbol) || has_stub())
    }

    /// Whether it is a driver from before CUDA 12.3.
    pub fn cannot_name_kernels(&self) -> bool {
        HOOKS_DRIVER
            && is_driver_file(&self.name())
            && !self.agent_fields.iter().any(|(field, _)| matches!(field, ProcessField::NameOfKernel))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_of_the_system(&self) -> bool {
        is_of_the_system(&self.path)
    }
}

/// Returns nothing unless the module has all the symbols.
fn addresses_of<const N: usize>(
    symbols: [(ProcessField, &str); N],
    find: impl Fn(&str) -> Option<ElfAddress>,
) -> Vec<(ProcessField, ElfAddress)> {
    symbols.into_iter().map(|(field, name)| Some((field, find(name)?))).collect::<Option<_>>().unwrap_or_default()
}

fn watched_system_calls(image: &ElfImage, settings: &ReachSettings) -> Vec<SyscallSite> {
    use libc::*;
    let always_watched = [
        SYS_execve,
        SYS_execveat,
        SYS_exit_group,
        SYS_rt_sigaction,
        SYS_sigaltstack,
        SYS_mlockall,
        SYS_prctl,
        SYS_seccomp,
        SYS_kill,
        SYS_tgkill,
        SYS_munmap,
        SYS_mprotect,
        SYS_mremap,
        SYS_shmdt,
        SYS_brk,
    ];
    let transfers = [numbers::SYS_sendfile, SYS_splice, SYS_copy_file_range];
    let is_watched = |site: &SyscallSite| match site.number {
        Some(call) if WRITE_FUNCTIONS.iter().any(|&(_, number)| number == call.number()) => settings.watches_writes(),
        Some(call) if transfers.contains(&call.number()) => settings.stall.is_some(),
        Some(call) => call.starts_thread_or_fork() || always_watched.contains(&call.number()),
        None => settings.watches_writes() || !site.is_shared_cancellation_point,
    };
    let Some(text) = image.section(".text") else { return Vec::new() };
    syscall_sites(text.data.bytes(), text.address).filter(is_watched).collect()
}

/// Replaces the places where `pthread_cancel` can end a write with the functions that lead there. A thread that was cancelled
/// in the agent would skip its destructors, or go on to wait.
fn hooks_before_cancellation(
    sites: &mut Vec<SyscallSite>,
    named: impl Fn(&str, FunctionPurpose) -> Option<FunctionSite>,
) -> Vec<FunctionSite> {
    let is_in = |function: &FunctionSite, site: &SyscallSite| {
        site.is_shared_cancellation_point || site.start.0.wrapping_sub(function.address.0) < function.size
    };
    let functions: Vec<_> = WRITE_FUNCTIONS
        .into_iter()
        .filter_map(|(name, number)| named(name, FunctionPurpose::Write(Syscall::from_number(number)?)))
        .filter(|function| sites.iter().any(|site| is_in(function, site)))
        .collect();
    sites.retain(|site| !functions.iter().any(|function| is_in(function, site)));
    functions
}

/// The debug files of the system's libraries are left out. Their internal functions have common names such as `compare`.
fn functions_of<'a>(image: &'a ElfImage, path: &Path) -> FunctionList<'a> {
    FunctionList::of(image, path, !is_of_the_system(path))
}

fn is_of_the_system(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/bin", "/usr/bin"].iter().any(|folder| path.starts_with(folder))
}
