//! Finds the user's functions that only pass their callers' work on to CUDA, such as `forall` or a call that checks errors.
//! Every launch would have its place in such a function, so the caller is the place instead.

use super::calls::FunctionOnStack;
use crate::analysis::thresholds::{
    FEWEST_CALLERS_OF_A_WRAPPER, MOST_LINES_OF_A_LAUNCH_WRAPPER, MOST_LINES_OF_A_WRAPPER,
};
use crate::cpp_names::{takes_lambda, without_template_arguments};
use crate::recording::{ElfAddress, SourceLocation};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// A line, or without debug info the address of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CallSite<'r> {
    Line(&'r SourceLocation),
    Address(ElfAddress),
}

/// What the stacks in CUDA calls show of one function, with all its template instances.
#[derive(Default)]
struct FunctionUse<'r> {
    callers: FxHashSet<CallSite<'r>>,
    /// Its lines that lead to CUDA, each with the user's own kernels that it launches.
    kernels_by_line: FxHashMap<Option<&'r SourceLocation>, FxHashSet<&'r str>>,
}

#[derive(Default)]
pub(super) struct LaunchWrappers<'r> {
    uses: Vec<FunctionUse<'r>>,
    /// Indexes into `uses`, by full name and by the name without template arguments.
    by_instance: FxHashMap<&'r str, (usize, TakesLambda)>,
    by_template: FxHashMap<Cow<'r, str>, usize>,
}

#[derive(Clone, Copy)]
struct TakesLambda(bool);

impl<'r> LaunchWrappers<'r> {
    /// `calls` are those of a stack in a CUDA call, down to the innermost of the user's. `own_kernel` is what it launches.
    pub fn observe(&mut self, calls: &[FunctionOnStack<'r>], own_kernel: Option<&'r str>) {
        let mut caller = None;
        for call in calls.iter().filter(|call| call.is_own()) {
            if let Some(name) = call.symbol() {
                let function = self.use_of(name);
                function.callers.extend(caller);
                function.kernels_by_line.entry(call.source()).or_default().extend(own_kernel);
            }
            caller = Some(call.source().map_or(CallSite::Address(call.frame.address), CallSite::Line));
        }
    }

    fn use_of(&mut self, name: &'r str) -> &mut FunctionUse<'r> {
        let (index, _) = *self.by_instance.entry(name).or_insert_with(|| {
            let index = *self.by_template.entry(without_template_arguments(name).into()).or_insert(self.uses.len());
            self.uses.resize_with(self.uses.len().max(index + 1), FunctionUse::default);
            (index, TakesLambda(takes_lambda(name)))
        });
        &mut self.uses[index]
    }

    /// The index of the innermost of the user's calls that is no wrapper.
    pub fn innermost_caller(&self, calls: &[FunctionOnStack<'r>]) -> Option<usize> {
        let has_line = calls.last()?.source().is_some();
        calls.iter().rposition(|call| call.is_own() && (call.source().is_some() || !has_line) && !self.is_wrapper(call))
    }

    fn is_wrapper(&self, call: &FunctionOnStack) -> bool {
        let Some(&(index, TakesLambda(takes_lambda))) = call.symbol().and_then(|name| self.by_instance.get(name))
        else {
            return false;
        };
        let FunctionUse { callers, kernels_by_line } = &self.uses[index];
        let lines = kernels_by_line.len();
        match kernels_by_line.values().map(FxHashSet::len).max().unwrap_or(0) {
            _ if takes_lambda => lines <= MOST_LINES_OF_A_LAUNCH_WRAPPER,
            // Without lines, nothing shows whether the function is a short one.
            _ if call.source().is_none() => false,
            0 => callers.len() >= FEWEST_CALLERS_OF_A_WRAPPER && lines <= MOST_LINES_OF_A_WRAPPER,
            // A line that always launches the same kernel is that kernel's place, however many callers it has.
            1 => false,
            _ => callers.len() > 1 && lines <= MOST_LINES_OF_A_WRAPPER,
        }
    }
}
