//! Classifies each stack: its CUDA call, its kernel, the line of the user that led there, and whose code it runs.

use super::calls::{FunctionOnStack, operator_of};
use super::frameworks::RankLibrary;
use super::handle_names::{are_handle_names_trusted, is_in_driver};
use super::kernels::{KernelName, kernel_names};
use super::library_call::library_call;
use super::library_paths::is_library_path;
use super::main_program::mark_main_program_as_own;
use super::owner::{CodeCategory, is_loader};
use super::site::{UserCodeLocation, site};
use super::wrappers::LaunchWrappers;
use crate::cuda::api::{self, path_of};
use crate::cuda::{CudaPath, libraries};
use crate::debugger::gdb_internals::EXECUTE_COMMAND;
use crate::debugger::{self, DebuggerActivity, InternalBreakpointPurpose};
use crate::recording::{Frame, Recording, Stack, StackEndReason, StackId};
use rustc_hash::FxHashMap;

#[derive(Debug)]
pub struct StackClassification<'r> {
    pub path: CudaPath,
    /// The outermost CUDA call that has a name. One that only nvcc's own code calls is passed over for one below it.
    pub api: Option<&'r str>,
    /// The name as the recording has it: that of the launch stub, or else the one that was read from the driver.
    /// [`ClassifiedStacks::kernel_name`] gives the names to show.
    pub kernel: Option<&'r str>,
    /// The PyTorch operator, without its namespace.
    pub operator: Option<&'r str>,
    /// The innermost of the user's own frames outside any CUDA call, and outside the wrappers through which that is made.
    pub site: Option<UserCodeLocation<'r>>,
    /// How many of the stack's calls lead to the site, with the site's own.
    pub site_depth: usize,
    /// The outermost call into a library below the user's code.
    pub library_call: Option<String>,
    /// The stack is in PyTorch's backward pass, either on a thread that does its work or on the one that waits for it.
    pub in_backward_pass: bool,
    pub in_allocator: bool,
    pub in_backend: bool,
    pub in_driver: bool,
    /// The outermost library on the stack in which ranks wait for each other.
    pub rank_wait: Option<RankLibrary>,
    /// The stack is a goroutine's, or that of Go's scheduler.
    pub in_go: bool,
    /// The stack is that of a thread which the driver started, and has none of the user's code.
    pub is_drivers_own: bool,
    /// The dynamic loader has not yet handed over to the program.
    pub is_loading_program: bool,
    pub end: StackEndReason,
    /// The stack is in CUDA's initialization or teardown, which happens once in every run.
    pub starts_cuda: bool,
    /// A CUDA call at any depth loads or unloads a module, as the first launch of a kernel does with lazy loading.
    pub loads_module: bool,
    /// The stack is in a call that unloads a library or a CUDA module.
    pub unloads: bool,
    /// The stack is in Python's `import`.
    pub in_import: bool,
    /// That `import` is below the user's innermost function. A whole program can run inside one that is above it.
    imports_library: bool,
    /// The stack is in one of libc's functions that open or read a file.
    pub reads_file: bool,
    /// The innermost function is one of libc's that send a signal, and no code of NVIDIA's has called it.
    pub sends_signal: bool,
    /// The driver compiles PTX.
    pub in_jit: bool,
    /// The driver or a library such as Triton compiles code.
    pub compiles: bool,
    /// The heap is taking memory from the kernel or giving it back.
    pub resizes_heap: bool,
    /// The heap is giving memory back to the kernel.
    pub trims_heap: bool,
    /// The breakpoint that a debugger keeps for itself in the innermost function.
    pub internal_breakpoint: Option<InternalBreakpointPurpose>,
    /// The innermost function is one of the dynamic loader's, where debuggers stop to learn of libraries.
    pub ends_in_loader: bool,
    /// What a debugger is doing if this is its own stack.
    pub debugger_activity: DebuggerActivity,
}

impl<'r> StackClassification<'r> {
    pub fn has_own_site(&self) -> bool {
        self.site.as_ref().is_some_and(|site| site.is_own)
    }

    /// Libraries put this work off until they are first called.
    pub fn prepares_code(&self) -> bool {
        self.compiles || self.imports_library
    }

    fn calls_cuda_from_own_code(&self) -> bool {
        self.path != CudaPath::None && self.has_own_site()
    }

    fn of(calls: &[FunctionOnStack<'r>], end: StackEndReason) -> Self {
        let has = |owner| calls.iter().any(|call| call.owner == owner);
        let (outside, inside) =
            calls.split_at(calls.iter().position(|call| call.owner.is_cuda()).unwrap_or(calls.len()));
        let api = inside.iter().filter_map(FunctionOnStack::api_name).min_by_key(|name| name.starts_with("__"));
        let above_heap = outside.split(|call| call.owner == CodeCategory::Allocator).next().unwrap_or_default();
        let below_own = above_heap.iter().rposition(FunctionOnStack::is_own).map(|own| &above_heap[own + 1..]);
        let from = |owner| calls.iter().skip_while(move |call| call.owner != owner);
        let functions: Vec<_> = calls.iter().filter_map(FunctionOnStack::symbol).collect();
        let below_command = calls.rsplit(|call| call.symbol() == Some(EXECUTE_COMMAND.name)).next().unwrap_or_default();
        let modules: Vec<_> = below_command.iter().map(FunctionOnStack::module_name).collect();
        let resizes_heap = from(CodeCategory::Allocator).any(|call| call.symbol().is_some_and(is_heap_resize));
        let in_go = calls.first().is_some_and(FunctionOnStack::is_go_entry_point);
        let end = if in_go { StackEndReason::Complete } else { end };
        let is_complete = end == StackEndReason::Complete;
        let site = site(above_heap);
        Self {
            path: path(outside, inside, api),
            api,
            kernel: inside.iter().find_map(FunctionOnStack::kernel),
            operator: operator_of(outside),
            site: site.map(|index| UserCodeLocation::of(&calls[index])),
            site_depth: site.map_or(0, |index| index + 1),
            library_call: below_own.and_then(library_call),
            in_backward_pass: functions.contains(&"torch::autograd::Engine::thread_main"),
            in_allocator: has(CodeCategory::Allocator),
            in_backend: has(CodeCategory::Backend),
            in_driver: has(CodeCategory::Driver),
            rank_wait: calls.iter().find_map(FunctionOnStack::rank_library),
            in_go,
            is_drivers_own: is_complete
                && !inside.is_empty()
                && !has(CodeCategory::User)
                && !has(CodeCategory::Library)
                && !has(CodeCategory::Stub),
            is_loading_program: is_complete && calls.iter().all(|call| is_loader(call.module_name())),
            end,
            starts_cuda: !inside.is_empty()
                && (inside.iter().any(starts_cuda) || outside.iter().any(|call| call.symbol() == Some("exit"))),
            loads_module: inside.iter().filter_map(FunctionOnStack::api_name).any(api::handles_modules),
            unloads: functions.contains(&"dlclose") || api.is_some_and(api::unloads_module),
            in_import: calls.iter().any(FunctionOnStack::is_python_import),
            imports_library: below_own.is_some_and(|calls| calls.iter().any(FunctionOnStack::is_python_import)),
            reads_file: functions.last().is_some_and(|name| is_file_function(name)),
            sends_signal: inside.is_empty()
                && functions.iter().any(|name| ["raise", "kill", "pthread_kill", "tgkill"].contains(name)),
            in_jit: calls.iter().any(is_jit),
            compiles: calls.iter().any(|call| is_jit(call) || call.compiles()),
            resizes_heap,
            trims_heap: resizes_heap
                && from(CodeCategory::Allocator).next().and_then(FunctionOnStack::symbol).is_some_and(is_release),
            internal_breakpoint: calls
                .last()
                .and_then(FunctionOnStack::symbol)
                .and_then(debugger::internal_breakpoint_in),
            // The loader also holds the function that finds thread-local variables, which any code may call.
            ends_in_loader: calls
                .last()
                .is_some_and(|leaf| is_loader(leaf.module_name()) && leaf.symbol() != Some("__tls_get_addr")),
            debugger_activity: debugger::activity_in(&functions, &modules),
        }
    }
}

fn is_jit(call: &FunctionOnStack) -> bool {
    libraries::is_jit_compiler(call.module_name(), call.symbol())
}

/// Whether a function inside a CUDA call shows that CUDA is being initialized.
fn starts_cuda(call: &FunctionOnStack) -> bool {
    call.api_name().is_some_and(api::starts_context)
        || matches!(call.symbol(), Some("dlopen" | "pthread_once" | "__pthread_once_slow"))
}

/// A plain `read` is left out, since it waits for pipes and sockets too.
fn is_file_function(name: &str) -> bool {
    let name =
        name.trim_start_matches('_').trim_start_matches("libc_").trim_end_matches("_nocancel").trim_end_matches("64");
    ["open", "openat", "pread", "stat", "fstatat", "getdents"].contains(&name)
}

fn is_release(name: &str) -> bool {
    ["free", "delete", "trim", "munmap"].iter().any(|word| name.contains(word))
}

fn is_heap_resize(name: &str) -> bool {
    matches!(
        name.trim_start_matches('_'),
        "brk" | "sbrk" | "mmap" | "mmap64" | "munmap" | "mremap" | "madvise" | "mprotect"
    )
}

fn path(outside: &[FunctionOnStack], inside: &[FunctionOnStack], api: Option<&str>) -> CudaPath {
    let Some(first) = inside.first() else { return CudaPath::None };
    // The runtime sets the GPU up inside whichever call comes first. That is no cost of such calls.
    let sets_up = |call: &FunctionOnStack| {
        call.api_name().and_then(path_of) == Some(CudaPath::Setup) || is_jit(call) || starts_cuda(call)
    };
    let is_load_or_exit = |call: &FunctionOnStack| {
        matches!(call.symbol(), Some("exit" | "dlopen" | "dlclose")) || is_loader(call.module_name())
    };
    match api {
        _ if inside.iter().any(sets_up) => CudaPath::Setup,
        _ if first.owner == CodeCategory::Stub => CudaPath::Launch,
        Some(name) => path_of(name).unwrap_or(CudaPath::Other),
        None if outside.iter().any(is_load_or_exit) => CudaPath::Setup,
        None => CudaPath::Other,
    }
}

fn calls_of<'r>(stack: &Stack, by_frame: &[Vec<FunctionOnStack<'r>>]) -> Vec<FunctionOnStack<'r>> {
    let mut calls = FunctionOnStack::of_stack(stack, by_frame);
    mark_main_program_as_own(&mut calls);
    calls
}

/// Every stack of a recording with its [`StackClassification`].
pub struct ClassifiedStacks<'r> {
    pub recording: &'r Recording,
    by_frame: Vec<Vec<FunctionOnStack<'r>>>,
    by_stack: Vec<StackClassification<'r>>,
    kernel_names: FxHashMap<&'r str, KernelName>,
}

impl<'r> ClassifiedStacks<'r> {
    pub fn of(recording: &'r Recording) -> Self {
        let is_library: Vec<_> = recording.modules.iter().map(|module| is_library_path(&module.path)).collect();
        let trusts_handles = are_handle_names_trusted(recording);
        let calls_in = |frame: &'r Frame| {
            let is_library_module = frame.module.is_some_and(|module| is_library[module.index()]);
            FunctionOnStack::all_in(
                frame,
                recording,
                is_library_module,
                trusts_handles || !is_in_driver(frame, recording),
            )
        };
        let by_frame: Vec<_> = recording.frames.iter().map(calls_in).collect();
        let mut wrappers = LaunchWrappers::default();
        let classify = |stack: &Stack| {
            let calls = calls_of(stack, &by_frame);
            let class = StackClassification::of(&calls, stack.end);
            if class.calls_cuda_from_own_code() {
                let own_kernel = class.kernel.filter(|_| class.library_call.is_none());
                wrappers.observe(&calls[..class.site_depth], own_kernel);
            }
            class
        };
        let mut by_stack: Vec<_> = recording.stacks.iter().map(classify).collect();
        for (class, stack) in
            by_stack.iter_mut().zip(&recording.stacks).filter(|(class, _)| class.calls_cuda_from_own_code())
        {
            let calls = calls_of(stack, &by_frame);
            if let Some(index) = wrappers.innermost_caller(&calls[..class.site_depth]) {
                class.site = Some(UserCodeLocation::of(&calls[index]));
                class.site_depth = index + 1;
            }
        }
        let traced = recording.runs.iter().flat_map(|run| &run.gpu_trace).flat_map(|trace| &trace.kernels);
        let traced = traced.filter_map(|kernel| kernel.name.as_deref());
        let kernel_names = kernel_names(by_stack.iter().filter_map(|class| class.kernel).chain(traced));
        Self { recording, by_frame, by_stack, kernel_names }
    }

    /// `recorded` must be the [`StackClassification::kernel`] of some stack, or the name of a traced kernel.
    pub fn kernel_name(&self, recorded: &str) -> &KernelName {
        &self.kernel_names[recorded]
    }

    /// The kernel with this name, if a stack or the trace shows its launch.
    pub fn launched_kernel(&self, name: &str) -> Option<&KernelName> {
        self.kernel_names.get(name)
    }

    pub fn get(&self, stack: StackId) -> &StackClassification<'r> {
        &self.by_stack[stack.index()]
    }

    /// The functions on a stack, the outermost first.
    pub fn calls(&self, stack: StackId) -> Vec<FunctionOnStack<'r>> {
        calls_of(&self.recording.stacks[stack.index()], &self.by_frame)
    }
}
