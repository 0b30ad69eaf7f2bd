//! What each stack of a recording says: whose code it runs, which CUDA call it is in, and where the user made that call.

mod calls;
mod class;
mod frameworks;
mod interpreter;
mod owner;

pub use calls::{FunctionCall, without_arguments};
pub use class::{ClassifiedStacks, StackClass};
pub use frameworks::{Framework, operator_label};
pub use interpreter::{StackSegment, fold_interpreter_frames};
pub use owner::{CodeOwner, owner_of, path_in_system_headers};
