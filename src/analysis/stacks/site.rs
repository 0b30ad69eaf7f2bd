//! Finds the place in the user's code that a stack comes from.

use super::calls::FunctionOnStack;
use super::frameworks::RuntimeFramework;
use super::owner::CodeCategory;
use crate::cpp_names::shorten;
use crate::recording::SourceLocation;
use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserCodeLocation<'r> {
    /// The full name.
    pub function: Cow<'r, str>,
    pub source: Option<Cow<'r, SourceLocation>>,
    /// `false` if the stack has none of the user's code, so that a library's function stands in.
    pub is_own: bool,
}

impl<'r> UserCodeLocation<'r> {
    pub(super) fn of(call: &FunctionOnStack<'r>) -> Self {
        Self { function: call.name(), source: call.source().map(Cow::Borrowed), is_own: call.is_own() }
    }

    pub fn short_function(&self) -> Cow<'_, str> {
        if self.function.starts_with("py::") { Cow::from(&*self.function) } else { shorten(&self.function) }
    }

    pub fn to_static(&self) -> UserCodeLocation<'static> {
        let source = self.source.as_deref().cloned().map(Cow::Owned);
        UserCodeLocation { function: self.function.to_string().into(), source, is_own: self.is_own }
    }
}

impl fmt::Display for UserCodeLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short_function())?;
        self.source.as_ref().map_or(Ok(()), |source| write!(f, " at {source}"))
    }
}

/// Returns an index into `calls`, which are those above any call of CUDA or of the allocator. The innermost line that the user
/// wrote is preferred.
pub(super) fn site(calls: &[FunctionOnStack]) -> Option<usize> {
    let own_line = calls.iter().rposition(|call| call.is_own() && call.source().is_some());
    own_line.or_else(|| own_function(calls)).or_else(|| library_function(calls))
}

/// For a program without debug info. Code that a framework calls is not taken for the user's without a line to show it.
fn own_function(calls: &[FunctionOnStack]) -> Option<usize> {
    if calls.iter().all(|call| call.framework.is_none()) {
        return calls.iter().rposition(|call| call.is_own());
    }
    let outside = calls.iter().take_while(|call| call.operator().is_none() && call.rank_library().is_none());
    calls[..outside.count()].iter().rposition(|call| call.is_own() && call.symbol().is_some())
}

/// For a stack with none of the user's code, as in an installed program or on a library's own thread.
fn library_function(calls: &[FunctionOnStack]) -> Option<usize> {
    let is_python = calls.iter().any(|call| call.framework == Some(RuntimeFramework::Python));
    let is_telling = |call: &FunctionOnStack| match is_python {
        // Where the Python frames could not be read, no function of a library says which line it was.
        true => call.python_name().is_some(),
        false => call.owner == CodeCategory::Library && call.framework.is_none(),
    };
    calls.iter().rposition(|call| call.is_backward_node()).or_else(|| calls.iter().rposition(is_telling))
}
