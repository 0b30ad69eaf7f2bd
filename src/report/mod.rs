//! Renders a recording. Every format is made from one [`View`], and a comparison of two from one [`Diff`].

// The view, and the parts that several formats draw from it.
mod call_tree;
mod diff;
mod driver_frames;
mod environment;
mod escape;
mod headline;
mod job;
mod notes;
mod phrases;
mod rows;
mod view;

// The formats.
mod folded;
mod html;
mod json;
mod markdown;
mod pprof;
mod svg;
mod text;

pub use diff::Diff;
pub use driver_frames::driver_frames;
pub use environment::{EnvironmentSection, environment};
pub use escape::{printable, printable_lines};
pub use folded::folded;
pub use html::{diff_html, html};
pub use json::{diff_json, json};
pub use markdown::{Appendix, markdown};
pub use notes::{OPEN_YAMA, has_stand_in};
pub use pprof::pprof;
pub use svg::svg;
pub use text::{ScreenFormat, diff_text, text};
pub use view::{Part, View};
