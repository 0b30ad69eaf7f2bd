//! What each stack of a recording says: whose code it runs, which CUDA call it is in, and where the user made that call.

mod call_paths;
mod calls;
mod class;
mod frameworks;
mod handle_names;
mod interpreter;
mod kernels;
mod library_call;
mod library_paths;
mod main_program;
mod owner;
mod site;
mod wrappers;

pub use call_paths::{CallChainHash, call_paths};
pub use calls::FunctionOnStack;
pub use class::{ClassifiedStacks, StackClassification};
pub use frameworks::{RankLibrary, RuntimeFramework, operator_label};
pub use interpreter::{InterpreterOrOtherCalls, fold_interpreter_frames};
pub use kernels::KernelName;
pub use library_call::python_call_above_operator;
pub use library_paths::{
    ANONYMIZED_LIBRARY_FOLDER, is_installed_package, is_library_path, path_in_system_headers, python_package,
};
pub use owner::{CodeCategory, owner_of};
pub use site::UserCodeLocation;

#[cfg(test)]
mod tests;
