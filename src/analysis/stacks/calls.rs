//! A stack as a list of functions, with inlined calls spelled out.

use super::frameworks::{RankLibrary, RuntimeFramework};
use super::library_paths::is_library_path;
use super::owner::{CodeCategory, owner_of};
use crate::cpp_names::{identifier, is_from_known_library, shorten};
use crate::cuda::api;
use crate::recording::{Frame, Function, Module, Recording, SourceLocation, Stack};
use std::borrow::Cow;

/// One function on a stack. A frame with inlined code gives several.
#[derive(Clone, Copy, Debug)]
pub struct FunctionOnStack<'r> {
    pub frame: &'r Frame,
    pub module: Option<&'r Module>,
    /// `None` in stripped code.
    pub function: Option<&'r Function>,
    pub owner: CodeCategory,
    pub framework: Option<RuntimeFramework>,
    is_kernel_certain: bool,
}

impl<'r> FunctionOnStack<'r> {
    /// `is_library_module` says whether the frame's module is installed.
    pub(super) fn all_in(
        frame: &'r Frame,
        recording: &'r Recording,
        is_library_module: bool,
        is_kernel_certain: bool,
    ) -> Vec<Self> {
        let module = frame.module.map(|id| &recording.modules[id.index()]);
        let framework = module.and_then(RuntimeFramework::of);
        let call = |function: Option<&'r Function>| {
            let owner = match owner_of(module.map_or("", Module::short_name), function.map(|function| &*function.name))
            {
                CodeCategory::User if function.is_some_and(|function| function.name == "_start") => {
                    CodeCategory::System
                }
                CodeCategory::User if is_library_module || framework.is_some() => CodeCategory::Library,
                CodeCategory::User if function.is_some_and(is_library_function) => CodeCategory::Library,
                owner => owner,
            };
            Self { frame, module, function, owner, framework, is_kernel_certain }
        };
        if frame.naming.functions.is_empty() {
            vec![call(None)]
        } else {
            frame.naming.functions.iter().map(Some).map(call).collect()
        }
    }

    /// The calls of a stack, the outermost first.
    pub(super) fn of_stack(stack: &Stack, by_frame: &[Vec<Self>]) -> Vec<Self> {
        let mut calls: Vec<Self> = Vec::new();
        for in_frame in stack.frames.iter().map(|id| &by_frame[id.index()]) {
            calls.extend(calls.last().and_then(|caller| caller.tail_called_before(in_frame[0])));
            calls.extend(in_frame);
        }
        if let Some(start) = calls.iter().rposition(Self::is_go_entry_point) {
            calls.drain(..start);
        }
        for index in (1..calls.len()).rev() {
            let (callee, call) = (calls[index], calls[index - 1]);
            // A function of a newer static runtime shows by its form, its lack of debug info and what it calls.
            let is_inside_runtime = callee.owner == CodeCategory::Driver && !callee.has_api_form();
            if call.owner.is_application() && is_inside_runtime && call.has_api_form() && call.source().is_none() {
                calls[index - 1].owner = CodeCategory::Driver;
            }
            // nvcc gives the host function that calls a stub the name of the kernel.
            if call.owner.is_application() && callee.owner == CodeCategory::Stub {
                let kernel = calls[index..].iter().take(2).find_map(FunctionOnStack::kernel);
                if kernel.is_some_and(|kernel| Some(identifier(kernel)) == call.symbol().map(identifier)) {
                    calls[index - 1].owner = CodeCategory::Stub;
                }
            }
        }
        calls
    }

    /// Each of Go's stacks, a goroutine's or the scheduler's, starts in one of these functions. Their unwind tables do not
    /// say so, and whatever the unwinder found beyond them is not part of the stack.
    pub fn is_go_entry_point(&self) -> bool {
        let name = self.symbol().and_then(|name| name.strip_prefix("runtime."));
        name.is_some_and(|name| {
            ["goexit", "mstart", "rt0_go", "mcall", "morestack"].contains(&name.trim_end_matches(".abi0"))
        })
    }

    /// The allocator or CUDA function that this call went to, if that left no frame because it jumped on to `next`.
    fn tail_called_before(&self, next: Self) -> Option<Self> {
        let callee = self.frame.naming.callee.as_ref()?;
        let owner = owner_of("", Some(&callee.name));
        let is_missing = owner != CodeCategory::User && (next.owner != owner || next.function.is_none());
        is_missing.then_some(Self { function: Some(callee), owner, ..next })
    }

    pub fn symbol(&self) -> Option<&'r str> {
        self.function.map(|function| &*function.name)
    }

    pub fn module_name(&self) -> &'r str {
        self.module.map_or("", Module::short_name)
    }

    /// Stripped code is named by its module and the start of its function.
    pub fn name(&self) -> Cow<'r, str> {
        match (self.symbol(), self.module) {
            (Some(name), _) => name.into(),
            (None, Some(module)) => {
                format!("{}+{:#x}", module.short_name(), self.frame.start.unwrap_or(self.frame.address).0).into()
            }
            (None, None) => "[generated code]".into(),
        }
    }

    /// The name with the arguments of templates cut down to what a reader needs.
    pub fn short_name(&self) -> Cow<'r, str> {
        self.symbol().filter(|_| self.module.is_some()).map_or_else(|| self.name(), shorten)
    }

    pub fn source(&self) -> Option<&'r SourceLocation> {
        self.function?.source.as_ref()
    }

    pub fn kernel(&self) -> Option<&'r str> {
        self.function?.kernel.as_deref().filter(|_| self.is_kernel_certain)
    }

    pub fn has_api_form(&self) -> bool {
        self.symbol().is_some_and(api::has_api_form)
    }

    /// The name, if this is a call of the CUDA runtime API or driver API.
    pub fn api_name(&self) -> Option<&'r str> {
        self.symbol().filter(|_| self.owner == CodeCategory::Driver && self.has_api_form())
    }

    /// Whether the user wrote this function.
    pub fn is_own(&self) -> bool {
        self.owner == CodeCategory::User
    }

    /// The qualified name, if this is a function written in Python.
    pub fn python_name(&self) -> Option<&'r str> {
        self.symbol().filter(|_| self.module.is_none())?.strip_prefix("py::")
    }

    pub fn is_python_import(&self) -> bool {
        self.source().is_some_and(|source| source.file.starts_with("<frozen importlib"))
    }

    /// `addmm` for `at::_ops::addmm::call`, through which PyTorch dispatches that operator.
    pub fn operator(&self) -> Option<&'r str> {
        let name = self.symbol()?.strip_prefix("at::_ops::")?;
        name.strip_suffix("::call").or_else(|| name.strip_suffix("::redispatch"))
    }

    /// Whether this is a node of PyTorch's backward pass, which runs on a thread without Python frames.
    pub(super) fn is_backward_node(&self) -> bool {
        self.symbol().is_some_and(|name| name.starts_with("torch::autograd::generated::") && name.ends_with("::apply"))
    }

    /// The library, if the function is one in which ranks wait for each other. Its name also tells where that is linked statically.
    pub fn rank_library(&self) -> Option<RankLibrary> {
        let name = self.symbol().unwrap_or_default();
        let is_nccls_call = name.strip_prefix("nccl").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        if self.framework == Some(RuntimeFramework::Mpi) || name.starts_with("PMPI_") {
            Some(RankLibrary::Mpi)
        } else if name.starts_with("c10d::") || name.starts_with("gloo::") {
            Some(RankLibrary::TorchDistributed)
        } else {
            (self.module_name() == "libnccl" || is_nccls_call).then_some(RankLibrary::Nccl)
        }
    }

    /// Whether this is the compiler of a library that compiles code when that is first called.
    pub fn compiles(&self) -> bool {
        const PYTHON_FILES: [&str; 8] = [
            "/torch/_dynamo/convert_frame.py",
            "/torch/_inductor/compile_fx.py",
            "/torch/_inductor/async_compile.py",
            "/triton/compiler/compiler.py",
            "/triton/runtime/build.py",
            "/numba/core/compiler.py",
            "/jax/_src/compiler.py",
            "/cupy/cuda/compiler.py",
        ];
        let is_in = |source: &SourceLocation| PYTHON_FILES.iter().any(|file| source.file.ends_with(file));
        // These files also hold the wrappers through which the compiled code is called.
        let own_name = || self.symbol().and_then(|name| name.rsplit(['.', ':']).next()).unwrap_or_default();
        let is_compiler = || ["compile", "build"].iter().any(|word| own_name().contains(word));
        self.module_name() == "libnvrtc" || (self.module.is_none() && self.source().is_some_and(is_in) && is_compiler())
    }
}

/// Whether the function is a library's even in a module of the user's.
pub(super) fn is_library_function(function: &Function) -> bool {
    let file = function.source.as_ref().map(|source| &*source.file);
    function.name.starts_with("runtime.")
        || is_from_known_library(&function.name, file)
        || file.is_some_and(is_library_path)
}

/// The PyTorch operator that Python or the backward pass called. It is the outermost one inside the last interpreter
/// frame.
pub fn operator_of<'r>(calls: &[FunctionOnStack<'r>]) -> Option<&'r str> {
    let below_python = calls.rsplit(|call| call.framework == Some(RuntimeFramework::Python)).next()?;
    below_python.iter().find_map(FunctionOnStack::operator)
}
