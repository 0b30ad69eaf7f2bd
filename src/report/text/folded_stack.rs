//! Shortens one stack for the flame summary, by folding the frames that a reader cannot act on.

use crate::analysis::stacks::{
    ClassifiedStacks, CodeCategory, FunctionOnStack, InterpreterOrOtherCalls, KernelName, RuntimeFramework,
    StackClassification, fold_interpreter_frames, is_library_path, operator_label,
};
use crate::cuda::CudaPath;
use crate::recording::{Module, SourceLocation, StackId};
use crate::report::phrases::cut_mark;
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TextFlameNodeKind {
    /// One of the program's functions.
    Function,
    /// A launch or another call of CUDA, PyTorch or MPI.
    Api,
    /// The nameless or private frames of one module, folded into one.
    FoldedModule,
    /// The frames of an interpreter or another framework, folded into one.
    FoldedFramework,
    /// A function of libc or of the allocator.
    Library,
}

/// One entry of a shortened stack.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ShortenedStackEntry<'r> {
    pub kind: TextFlameNodeKind,
    pub name: Cow<'r, str>,
    /// How many of the stack's frames it stands for.
    pub frames: usize,
    pub source: Option<&'r SourceLocation>,
}

impl<'r> ShortenedStackEntry<'r> {
    fn new(kind: TextFlameNodeKind, name: impl Into<Cow<'r, str>>) -> Self {
        Self { kind, name: name.into(), frames: 1, source: None }
    }
}

struct StackShortener<'a, 'r> {
    class: &'a StackClassification<'r>,
    kernel: Option<&'a KernelName>,
    folded: Vec<ShortenedStackEntry<'r>>,
    /// How many of the user's own functions are still to come, or `None` if the stack has none.
    own_calls_left: Option<usize>,
    is_in_cuda: bool,
}

/// The shortened stack, the outermost entry first.
pub fn fold_stack<'r>(stack: StackId, stacks: &ClassifiedStacks<'r>) -> Vec<ShortenedStackEntry<'r>> {
    let cut = cut_mark(stacks.get(stack).end);
    let folded = cut.map(|mark| ShortenedStackEntry::new(TextFlameNodeKind::Function, mark)).into_iter().collect();
    let (class, calls) = (stacks.get(stack), stacks.calls(stack));
    let calls = without_runtime_start(&calls);
    let own_calls =
        calls.iter().take_while(|call| !call.owner.is_cuda()).filter(|call| call.owner == CodeCategory::User).count();
    let mut shortener = StackShortener {
        class,
        kernel: class.kernel.map(|kernel| stacks.kernel_name(kernel)),
        folded,
        own_calls_left: class.has_own_site().then_some(own_calls),
        is_in_cuda: false,
    };
    let mut left = calls.len();
    for segment in fold_interpreter_frames(calls) {
        match segment {
            InterpreterOrOtherCalls::Interpreter { frames, .. } => {
                left -= frames;
                shortener.add_folded(TextFlameNodeKind::FoldedFramework, RuntimeFramework::Python.name(), frames);
            }
            InterpreterOrOtherCalls::Other(calls) => {
                for group in calls.chunk_by(|a, b| a.owner == b.owner && a.module_name() == b.module_name()) {
                    left -= group.len();
                    shortener.add_group(group, left == 0);
                }
            }
        }
    }
    shortener.finish()
}

impl<'r> StackShortener<'_, 'r> {
    /// Adds consecutive calls that have one owner and one module.
    fn add_group(&mut self, group: &[FunctionOnStack<'r>], is_innermost: bool) {
        let (first, last) = (group[0], group[group.len() - 1]);
        if first.owner.is_cuda() && !std::mem::replace(&mut self.is_in_cuda, true) {
            self.add_cuda_call();
        }
        let library = |name| ShortenedStackEntry::new(TextFlameNodeKind::Library, name);
        match first.owner {
            CodeCategory::Stub => {}
            // The static runtime is part of the CUDA call that was just added.
            CodeCategory::Driver if !first.module_name().starts_with("lib") => {}
            CodeCategory::Driver | CodeCategory::Backend => {
                self.add_folded(TextFlameNodeKind::FoldedModule, first.module_name(), group.len())
            }
            CodeCategory::System if self.is_in_cuda && !is_innermost && first.symbol() != Some("dlopen") => {}
            // Inside the allocator, the innermost function that was not inlined says what it does.
            CodeCategory::System
                if self.folded.last().is_some_and(|frame| frame.kind == TextFlameNodeKind::Library) =>
            {
                let function = last.frame.naming.functions.first();
                self.folded.extend(function.map(|function| library(function.name.as_str().into())));
            }
            CodeCategory::System => self.folded.push(library(first.short_name())),
            CodeCategory::Allocator => {
                let inner = last.symbol().filter(|_| is_innermost && last.symbol() != first.symbol());
                self.folded.extend([first.name()].into_iter().chain(inner.map(Cow::from)).map(library));
            }
            CodeCategory::User => {
                self.add_functions(group);
                self.add_library_call_after(group.len());
            }
            // Below the user's code, the library call stands for all of a library's frames.
            CodeCategory::Library if self.own_calls_left.is_some() => {
                let name = first.framework.map(RuntimeFramework::name).or(first.module.map(Module::short_name));
                let is_compiled_in =
                    first.framework.is_none() && !is_library_path(first.module.map_or("", |module| &module.path));
                if let Some(name) = name.filter(|_| !is_compiled_in) {
                    self.add_folded(TextFlameNodeKind::FoldedFramework, name, group.len());
                }
            }
            CodeCategory::Library if let Some(framework) = first.framework => self.add_framework(framework, group),
            CodeCategory::Library if first.python_name().is_some() && !is_innermost => {}
            CodeCategory::Library => self.add_functions(group),
        }
    }

    /// Counts the user's functions that were just added, and adds the library call after the last of them.
    fn add_library_call_after(&mut self, own_calls: usize) {
        let Some(left) = self.own_calls_left.as_mut().filter(|left| **left > 0) else { return };
        *left -= own_calls;
        if let (0, Some(name)) = (*left, &self.class.library_call) {
            self.add_call(name.clone().into());
        }
    }

    /// The call gets the source line of its caller, if that is one of the user's functions.
    fn add_call(&mut self, name: Cow<'r, str>) {
        let caller = self.folded.last().filter(|caller| caller.kind == TextFlameNodeKind::Function);
        let source = caller.and_then(|caller| caller.source);
        self.folded.push(ShortenedStackEntry { source, ..ShortenedStackEntry::new(TextFlameNodeKind::Api, name) });
    }

    fn add_folded(&mut self, kind: TextFlameNodeKind, name: &'r str, frames: usize) {
        self.folded.push(ShortenedStackEntry { frames, ..ShortenedStackEntry::new(kind, name) });
    }

    /// A launch is named by its kernel, unless a library chose that kernel.
    fn add_cuda_call(&mut self) {
        let StackClassification { path, operator, api, ref library_call, .. } = *self.class;
        let is_telling = |kernel: &&KernelName| operator.is_none() && !(kernel.is_librarys && library_call.is_some());
        let kernel = self.kernel.filter(|_| path == CudaPath::Launch).filter(is_telling);
        if let Some(name) = kernel.map(|kernel| format!("launch {}", kernel.short).into()).or(api.map(Cow::from)) {
            self.add_call(name);
        }
    }

    /// On a stack without the user's code, of a framework's frames only the outermost call that says what it was asked to do is kept.
    fn add_framework(&mut self, framework: RuntimeFramework, calls: &[FunctionOnStack<'r>]) {
        let mut since_python =
            self.folded.iter().rev().take_while(|frame| frame.name != RuntimeFramework::Python.name());
        let has_request = since_python.any(|frame| frame.kind == TextFlameNodeKind::Api);
        let request = match framework {
            RuntimeFramework::Python => None,
            RuntimeFramework::PyTorch => {
                calls.iter().find_map(FunctionOnStack::operator).map(|operator| operator_label(operator).into())
            }
            RuntimeFramework::Mpi => calls[0].symbol().filter(|name| name.contains("MPI_")).map(Cow::from),
        };
        self.folded.extend(
            request.filter(|_| !has_request).map(|name| ShortenedStackEntry::new(TextFlameNodeKind::Api, name)),
        );
        self.add_folded(TextFlameNodeKind::FoldedFramework, framework.name(), calls.len());
    }

    /// Consecutive nameless frames are folded, except the innermost, which says where the time is.
    fn add_functions(&mut self, calls: &[FunctionOnStack<'r>]) {
        for group in calls.chunk_by(|a, b| a.function.is_none() && b.function.is_none()) {
            let [outer @ .., last] = group else { continue };
            if !outer.is_empty() {
                self.add_folded(TextFlameNodeKind::FoldedModule, last.module_name(), outer.len());
            }
            self.folded.push(ShortenedStackEntry {
                source: last.source(),
                ..ShortenedStackEntry::new(TextFlameNodeKind::Function, last.short_name())
            });
        }
    }

    /// A framework's folded frames are kept only where the stack ends in them, or in libc below them.
    fn finish(mut self) -> Vec<ShortenedStackEntry<'r>> {
        let last = self.folded.iter().rposition(|frame| frame.kind != TextFlameNodeKind::Library);
        let mut indexes = 0..;
        self.folded.retain(|frame| indexes.next() == last || frame.kind != TextFlameNodeKind::FoldedFramework);
        self.folded.dedup_by(|inner, outer| inner.kind == outer.kind && inner.name == outer.name);
        self.folded
    }
}

/// Leaves out the frames of the C runtime with which every stack begins.
fn without_runtime_start<'a, 'r>(calls: &'a [FunctionOnStack<'r>]) -> &'a [FunctionOnStack<'r>] {
    if let Some(main) = calls.iter().take(6).position(|call| call.symbol() == Some("main")) {
        return &calls[main..];
    }
    let is_start = |(index, call): &(usize, &FunctionOnStack)| {
        call.owner == CodeCategory::System
            || (*index == 0 && calls.get(1).is_some_and(|next| next.symbol() == Some("__libc_start_main")))
    };
    let skipped = calls.iter().enumerate().take_while(is_start).count();
    if skipped < calls.len() { &calls[skipped..] } else { calls }
}
