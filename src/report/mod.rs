//! Renders a recording. Every format is made from one [`View`].

mod folded;
mod json;
mod notes;
mod text;
mod view;

pub use folded::folded;
pub use json::json;
pub use text::{Screen, text};
pub use view::View;
