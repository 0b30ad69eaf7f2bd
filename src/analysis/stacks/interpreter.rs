//! Finds the frames of Python's interpreter in a stack, so that every format folds them in the same way.

use super::calls::FunctionOnStack;
use super::frameworks::RuntimeFramework;

/// Consecutive calls of a stack.
pub enum InterpreterOrOtherCalls<'a, 'r> {
    /// Native frames of the interpreter. A reader cannot act on them, so they are shown as one frame at most.
    Interpreter {
        frames: usize,
        /// Whether a Python function follows, which says all that these frames would.
        calls_python_function: bool,
    },
    Other(&'a [FunctionOnStack<'r>]),
}

/// Splits a stack's calls, which must have the outermost first.
pub fn fold_interpreter_frames<'a, 'r>(
    calls: &'a [FunctionOnStack<'r>],
) -> impl Iterator<Item = InterpreterOrOtherCalls<'a, 'r>> {
    let is_interpreter = |call: &FunctionOnStack| call.framework == Some(RuntimeFramework::Python);
    let mut end = 0;
    calls.chunk_by(move |a, b| is_interpreter(a) == is_interpreter(b)).map(move |segment| {
        end += segment.len();
        match is_interpreter(&segment[0]) {
            true => InterpreterOrOtherCalls::Interpreter {
                frames: segment.len(),
                calls_python_function: calls.get(end).is_some_and(|next| next.module.is_none()),
            },
            false => InterpreterOrOtherCalls::Other(segment),
        }
    })
}
