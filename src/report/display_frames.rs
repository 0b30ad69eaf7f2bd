//! The frames under which a stack is shown. The flame graphs draw all of them, and the flame summary keeps those that have a
//! [`SummaryFrame`].

use super::phrases::cut_mark;
use crate::analysis::stacks::{
    ClassifiedStacks, CodeCategory, FunctionOnStack, InterpreterOrOtherCalls, KernelName, RuntimeFramework,
    StackClassification, fold_interpreter_frames, operator_label, python_call_above_operator,
};
use crate::cuda::CudaPath;
use crate::recording::StackId;
use std::borrow::Cow;

pub enum DisplayFrame<'a, 'r> {
    /// It stands for the frames that are missing at the root.
    Cut(&'static str),
    /// Native frames of Python's interpreter that call no Python function.
    Interpreter,
    Call(DisplayedCall<'a, 'r>),
}

pub struct DisplayedCall<'a, 'r> {
    pub call: FunctionOnStack<'r>,
    /// The kernel that it launches. Only one call of a stack has it.
    pub kernel: Option<&'a KernelName>,
    /// The first call below the user's code can be a library call and a CUDA call at once.
    pub in_summary: Vec<SummaryFrame<'r>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SummaryFrame<'r> {
    pub kind: SummaryFrameKind,
    pub name: Cow<'r, str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SummaryFrameKind {
    /// One of the user's functions, other than a wrapper.
    OwnFunction,
    /// A library's function, on a stack that has none of the user's.
    LibraryFunction,
    /// A launch, or a call of a library, of CUDA or of libc.
    Call,
    /// No function, but words for a state or for missing frames.
    Mark,
}

/// The outermost first.
pub fn display_frames<'a, 'r>(stack: StackId, stacks: &'a ClassifiedStacks<'r>) -> Vec<DisplayFrame<'a, 'r>> {
    let class = stacks.get(stack);
    let calls = stacks.calls(stack);
    let mut kernel = class.kernel.map(|kernel| stacks.kernel_name(kernel));
    let mut below_site = frames_below_site(class, kernel, &calls);
    let mut frames = Vec::from_iter(cut_mark(class.end).map(DisplayFrame::Cut));
    let mut depth = 0;
    for segment in fold_interpreter_frames(&calls) {
        match segment {
            InterpreterOrOtherCalls::Interpreter { frames: count, calls_python_function } => {
                depth += count;
                if !calls_python_function {
                    frames.push(DisplayFrame::Interpreter);
                }
            }
            InterpreterOrOtherCalls::Other(segment) => {
                for &call in segment {
                    let above_site = frame_above_site(class, &calls, depth);
                    let reached = below_site.extract_if(.., |(first_depth, _)| *first_depth <= depth);
                    let in_summary = above_site.into_iter().chain(reached.map(|(_, frame)| frame)).collect();
                    // The stub and the driver below it can both name the kernel.
                    let kernel = call.kernel().and_then(|_| kernel.take());
                    frames.push(DisplayFrame::Call(DisplayedCall { call, kernel, in_summary }));
                    depth += 1;
                }
            }
        }
    }
    frames
}

/// `None` for a call that does not lead to the site, or that a reader cannot act on.
fn frame_above_site<'r>(
    class: &StackClassification,
    calls: &[FunctionOnStack<'r>],
    depth: usize,
) -> Option<SummaryFrame<'r>> {
    let [call, callees @ ..] = calls.get(depth..class.site_depth)? else { return None };
    let is_telling = call.owner == CodeCategory::Library && (call.framework.is_none() || call.python_name().is_some());
    let kind = match class.has_own_site() {
        true => call.is_own().then_some(SummaryFrameKind::OwnFunction)?,
        false => (is_telling || callees.is_empty()).then_some(SummaryFrameKind::LibraryFunction)?,
    };
    // Of consecutive frames without names, the innermost says where the time is.
    let is_nameless_caller = call.symbol().is_none() && callees.first().is_some_and(|callee| callee.symbol().is_none());
    let name = call.python_name().map_or_else(|| call.short_name(), Cow::from);
    (!is_nameless_caller).then_some(SummaryFrame { kind, name })
}

/// What the site calls, the outermost first. Each frame comes with the depth at which it begins.
fn frames_below_site<'r>(
    class: &StackClassification<'r>,
    kernel: Option<&KernelName>,
    calls: &[FunctionOnStack<'r>],
) -> Vec<(usize, SummaryFrame<'r>)> {
    let first_below_site =
        |fits: &dyn Fn(&FunctionOnStack) -> bool| (class.site_depth..calls.len()).find(|&depth| fits(&calls[depth]));
    let cuda = calls.iter().position(|call| call.owner.is_cuda());
    let allocator = first_below_site(&|call| call.owner == CodeCategory::Allocator).filter(|_| cuda.is_none());
    let outside = &calls[..cuda.or(allocator).unwrap_or(calls.len())];
    let below_own = outside.iter().rposition(FunctionOnStack::is_own).map_or(0, |own| own + 1).max(class.site_depth);
    let library_call = class.library_call.clone().or(class.operator.map(operator_label));
    let inner = match (cuda, allocator) {
        (Some(depth), _) => cuda_call_name(class, kernel, &calls[depth]).map(|name| (depth, name)),
        (None, Some(depth)) => Some((depth, calls[depth].name())),
        (None, None) if library_call.is_some() => None,
        // A stack without a site is named by its innermost function.
        (None, None) if class.site.is_none() => calls.last().map(|leaf| (calls.len() - 1, leaf.short_name())),
        (None, None) => first_below_site(&|call| !call.is_own() && call.framework != Some(RuntimeFramework::Python))
            .map(|depth| (depth, name_of_entry(&calls[depth]))),
    };
    let python_call = python_call_above_operator(outside.get(below_own..).unwrap_or_default());
    let names = python_call.into_iter().chain(library_call).map(|name| (below_own, Cow::from(name))).chain(inner);
    names.map(|(depth, name)| (depth, SummaryFrame { kind: SummaryFrameKind::Call, name })).collect()
}

fn name_of_entry<'r>(call: &FunctionOnStack<'r>) -> Cow<'r, str> {
    if call.symbol().is_none() && call.module.is_some() { call.module_name().into() } else { call.short_name() }
}

/// Inside a library call, only the user's own kernels and the calls that wait for the GPU tell the reader more.
fn cuda_call_name<'r>(
    class: &StackClassification<'r>,
    kernel: Option<&KernelName>,
    entry: &FunctionOnStack<'r>,
) -> Option<Cow<'r, str>> {
    let is_in_library = class.library_call.is_some() || class.operator.is_some();
    let is_telling = |kernel: &&KernelName| class.operator.is_none() && !(kernel.is_librarys && is_in_library);
    match (class.path, kernel.filter(is_telling)) {
        (CudaPath::Launch, Some(kernel)) => Some(format!("launch {}", kernel.short).into()),
        (CudaPath::Launch | CudaPath::Other, _) if is_in_library => None,
        _ => Some(class.api.unwrap_or(entry.module_name()).into()),
    }
}
