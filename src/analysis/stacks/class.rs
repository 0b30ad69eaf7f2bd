//! Classifies each stack: its CUDA call, its kernel, the line of the user that led there, and whose code it runs.

use super::calls::{FunctionCall, operator_of};
use super::owner::{CodeOwner, is_loader, path_in_system_headers};
use crate::cuda::api::{self, path_of};
use crate::cuda::{CudaPath, libraries};
use crate::debugger::{self, DebuggerActivity, InternalBreakpoint};
use crate::recording::{Recording, SourceLocation, StackEnd, StackId};
use std::fmt;

/// A place in the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite<'r> {
    pub function: std::borrow::Cow<'r, str>,
    pub source: Option<&'r SourceLocation>,
}

impl fmt::Display for CallSite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            Some(source) => write!(f, "{} at {source}", self.function),
            None => f.write_str(&self.function),
        }
    }
}

#[derive(Debug)]
pub struct StackClass<'r> {
    pub path: CudaPath,
    /// The outermost CUDA call that has a name.
    pub api: Option<&'r str>,
    pub kernel: Option<&'r str>,
    /// The PyTorch operator, without its namespace.
    pub operator: Option<&'r str>,
    /// The innermost of the user's own frames outside any CUDA call.
    pub site: Option<CallSite<'r>>,
    pub in_allocator: bool,
    pub in_backend: bool,
    pub in_driver: bool,
    pub in_mpi: bool,
    /// The stack is that of a thread which the driver started, and has none of the user's code.
    pub is_drivers_own: bool,
    /// The dynamic loader has not yet handed over to the program.
    pub is_loading_program: bool,
    pub is_complete: bool,
    /// The stack is in CUDA's initialization or teardown, which happens once in every run.
    pub starts_cuda: bool,
    /// The CUDA call loads or unloads a module.
    pub loads_module: bool,
    pub in_jit: bool,
    /// The heap is taking memory from the kernel or giving it back.
    pub resizes_heap: bool,
    /// The heap is giving memory back to the kernel.
    pub trims_heap: bool,
    /// The breakpoint that a debugger keeps for itself in the innermost function.
    pub internal_breakpoint: Option<InternalBreakpoint>,
    /// The innermost function is one of the dynamic loader's, where debuggers stop to learn of libraries.
    pub ends_in_loader: bool,
    /// What a debugger is doing if this is its own stack.
    pub debugger_activity: DebuggerActivity,
}

impl<'r> StackClass<'r> {
    fn of(calls: &[FunctionCall<'r>], end: StackEnd) -> Self {
        let has = |owner| calls.iter().any(|call| call.owner == owner);
        let (outside, inside) =
            calls.split_at(calls.iter().position(|call| call.owner.is_cuda()).unwrap_or(calls.len()));
        let api = inside.iter().find(|call| call.owner == CodeOwner::Driver && call.api_stem().is_some());
        let from = |owner| calls.iter().skip_while(move |call| call.owner != owner);
        let functions: Vec<_> = calls.iter().filter_map(FunctionCall::symbol).collect();
        let modules: Vec<_> = calls.iter().map(FunctionCall::module_name).collect();
        let resizes_heap = from(CodeOwner::Allocator).any(|call| call.symbol().is_some_and(is_heap_resize));
        let is_complete = end == StackEnd::Complete;
        Self {
            path: path(outside, inside, api),
            api: api.and_then(FunctionCall::symbol),
            kernel: inside.iter().find_map(FunctionCall::kernel),
            operator: operator_of(outside),
            site: site(outside),
            in_allocator: has(CodeOwner::Allocator),
            in_backend: has(CodeOwner::Backend),
            in_driver: has(CodeOwner::Driver),
            in_mpi: calls.iter().any(FunctionCall::is_in_mpi),
            is_drivers_own: is_complete && !inside.is_empty() && !has(CodeOwner::User) && !has(CodeOwner::Stub),
            is_loading_program: is_complete && calls.iter().all(|call| is_loader(call.module_name())),
            is_complete,
            starts_cuda: !inside.is_empty()
                && (inside.iter().any(starts_cuda) || outside.iter().any(|call| call.symbol() == Some("exit"))),
            loads_module: api.and_then(FunctionCall::api_stem).is_some_and(api::handles_modules),
            in_jit: calls.iter().any(is_jit),
            resizes_heap,
            trims_heap: resizes_heap
                && from(CodeOwner::Allocator).next().and_then(FunctionCall::symbol).is_some_and(is_release),
            internal_breakpoint: calls.last().and_then(FunctionCall::symbol).and_then(debugger::internal_breakpoint_in),
            // The loader also holds the function that finds thread-local variables, which any code may call.
            ends_in_loader: calls
                .last()
                .is_some_and(|leaf| is_loader(leaf.module_name()) && leaf.symbol() != Some("__tls_get_addr")),
            debugger_activity: debugger::activity_in(&functions, &modules),
        }
    }
}

fn is_jit(call: &FunctionCall) -> bool {
    libraries::is_jit_compiler(call.module_name(), call.symbol())
}

/// Whether a function inside a CUDA call shows that CUDA is being initialized.
fn starts_cuda(call: &FunctionCall) -> bool {
    call.api_stem().is_some_and(api::starts_context)
        || matches!(call.symbol(), Some("dlopen" | "pthread_once" | "__pthread_once_slow"))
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

fn path(outside: &[FunctionCall], inside: &[FunctionCall], api: Option<&FunctionCall>) -> CudaPath {
    let Some(first) = inside.first() else { return CudaPath::None };
    // The runtime sets the GPU up inside whichever call comes first. That is no cost of such calls.
    let sets_up = |call: &FunctionCall| {
        (call.owner == CodeOwner::Driver && call.api_stem().and_then(path_of) == Some(CudaPath::Setup))
            || is_jit(call)
            || starts_cuda(call)
    };
    let is_load_or_exit = |call: &FunctionCall| {
        matches!(call.symbol(), Some("exit" | "dlopen" | "dlclose")) || is_loader(call.module_name())
    };
    match api.and_then(FunctionCall::api_stem) {
        _ if inside.iter().any(sets_up) => CudaPath::Setup,
        _ if first.owner == CodeOwner::Stub => CudaPath::Launch,
        Some(stem) => path_of(stem).unwrap_or(CudaPath::Other),
        None if outside.iter().any(is_load_or_exit) => CudaPath::Setup,
        None => CudaPath::Other,
    }
}

/// The innermost line that the user wrote, or else the nearest function that is not the system's. Without such a line,
/// functions that a framework called are passed over.
fn site<'r>(outside: &[FunctionCall<'r>]) -> Option<CallSite<'r>> {
    let before_heap = outside.iter().position(|call| call.owner == CodeOwner::Allocator).unwrap_or(outside.len());
    let users = || {
        outside[..before_heap]
            .iter()
            .rev()
            .filter(|call| call.owner == CodeOwner::User && call.symbol() != Some("_start"))
    };
    let has_users_line = |call: &&FunctionCall| {
        let is_framework = call.framework.is_some() || call.is_installed_python();
        !is_framework && call.source().is_some_and(|source| path_in_system_headers(&source.file).is_none())
    };
    let call = users().find(has_users_line).or_else(|| match users().any(|call| call.framework.is_some()) {
        true => users().find(|call| call.is_backward_node()).or_else(|| {
            let before_library = |call: &&FunctionCall| call.operator().is_none() && !call.is_in_mpi();
            let outer = outside[..before_heap].iter().take_while(before_library);
            outer
                .filter(|call| call.owner == CodeOwner::User && call.framework.is_none() && call.symbol().is_some())
                .last()
        }),
        false => users().next(),
    })?;
    Some(CallSite { function: call.name(), source: call.source() })
}

/// Every stack of a recording with its [`StackClass`].
pub struct ClassifiedStacks<'r> {
    pub recording: &'r Recording,
    by_frame: Vec<Vec<FunctionCall<'r>>>,
    by_stack: Vec<StackClass<'r>>,
}

impl<'r> ClassifiedStacks<'r> {
    pub fn of(recording: &'r Recording) -> Self {
        let by_frame: Vec<_> = recording.frames.iter().map(|frame| FunctionCall::all_in(frame, recording)).collect();
        let by_stack = recording
            .stacks
            .iter()
            .map(|stack| StackClass::of(&FunctionCall::of_stack(stack, &by_frame), stack.end))
            .collect();
        Self { recording, by_frame, by_stack }
    }

    pub fn get(&self, stack: StackId) -> &StackClass<'r> {
        &self.by_stack[stack.index()]
    }

    /// The functions on a stack, the outermost first.
    pub fn calls(&self, stack: StackId) -> Vec<FunctionCall<'r>> {
        FunctionCall::of_stack(&self.recording.stacks[stack.index()], &self.by_frame)
    }
}
