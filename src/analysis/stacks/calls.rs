//! A stack as a list of functions, with inlined calls spelled out.

use super::Framework;
use super::owner::{CodeOwner, owner_of};
use crate::recording::{Frame, Function, Module, Recording, SourceLocation, Stack};
use std::borrow::Cow;

/// One function on a stack. A frame with inlined code gives several.
#[derive(Clone, Copy, Debug)]
pub struct FunctionCall<'r> {
    pub frame: &'r Frame,
    pub module: Option<&'r Module>,
    /// `None` in stripped code.
    pub function: Option<&'r Function>,
    pub owner: CodeOwner,
    pub framework: Option<Framework>,
}

impl<'r> FunctionCall<'r> {
    pub(super) fn all_in(frame: &'r Frame, recording: &'r Recording) -> Vec<Self> {
        let module = frame.module.map(|id| &recording.modules[id.index()]);
        let framework = module.and_then(Framework::of);
        let call = |function: Option<&'r Function>| {
            let owner = owner_of(module.map_or("", Module::short_name), function.map(|function| &*function.name));
            Self { frame, module, function, owner, framework }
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
        for index in (1..calls.len()).rev() {
            let (callee, call) = (calls[index], &mut calls[index - 1]);
            // A function with an API-like name belongs to the static runtime if it calls the runtime's inner functions.
            let is_inside_runtime = callee.owner == CodeOwner::Driver && callee.api_stem().is_none();
            if call.owner == CodeOwner::User && is_inside_runtime && call.api_stem().is_some() {
                call.owner = CodeOwner::Driver;
            }
            // nvcc gives the host function that calls a stub the name of the kernel.
            if call.owner == CodeOwner::User && callee.owner == CodeOwner::Stub {
                let kernel = calls[index..].iter().take(2).find_map(FunctionCall::kernel);
                if kernel.is_some_and(|kernel| {
                    Some(without_arguments(kernel)) == calls[index - 1].symbol().map(without_arguments)
                }) {
                    calls[index - 1].owner = CodeOwner::Stub;
                }
            }
        }
        calls
    }

    /// The allocator or CUDA function that this call went to, if that left no frame because it jumped on to `next`.
    fn tail_called_before(&self, next: Self) -> Option<Self> {
        let callee = self.frame.naming.callee.as_ref()?;
        let owner = owner_of("", Some(&callee.name));
        let is_missing = owner != CodeOwner::User && (next.owner != owner || next.function.is_none());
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

    pub fn source(&self) -> Option<&'r SourceLocation> {
        self.function?.source.as_ref()
    }

    pub fn kernel(&self) -> Option<&'r str> {
        self.function?.kernel.as_deref()
    }

    pub fn api_stem(&self) -> Option<&'r str> {
        self.symbol().and_then(crate::cuda::api::stem)
    }
}

/// A function's name without template arguments, and without the namespace, which DWARF leaves out when it is inlined.
pub fn without_arguments(name: &str) -> &str {
    let name = name.split('<').next().unwrap_or(name);
    name.rsplit("::").next().unwrap_or(name)
}

impl<'r> FunctionCall<'r> {
    /// `addmm` for `at::_ops::addmm::call`, through which PyTorch dispatches that operator.
    pub fn operator(&self) -> Option<&'r str> {
        let name = self.symbol()?.strip_prefix("at::_ops::")?;
        name.strip_suffix("::call").or_else(|| name.strip_suffix("::redispatch"))
    }

    /// Whether this is a node of PyTorch's backward pass, which runs on a thread without Python frames.
    pub(super) fn is_backward_node(&self) -> bool {
        self.symbol().is_some_and(|name| name.starts_with("torch::autograd::generated::") && name.ends_with("::apply"))
    }

    /// The name also tells where MPI is linked statically.
    pub fn is_in_mpi(&self) -> bool {
        self.framework == Some(Framework::Mpi) || self.symbol().is_some_and(|name| name.starts_with("PMPI_"))
    }

    /// Whether this is a Python function of the standard library or of an installed package.
    pub fn is_installed_python(&self) -> bool {
        let marks = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
        self.module.is_none()
            && self
                .source()
                .is_some_and(|at| at.file.starts_with('<') || marks.iter().any(|mark| at.file.contains(mark)))
    }
}

/// The PyTorch operator that Python or the backward pass called. It is the outermost one inside the last interpreter
/// frame.
pub fn operator_of<'r>(calls: &[FunctionCall<'r>]) -> Option<&'r str> {
    let below_python = calls.rsplit(|call| call.framework == Some(Framework::Python)).next()?;
    below_python.iter().find_map(FunctionCall::operator)
}
