//! Words and draws an [`Analysis`](crate::analysis::Analysis), in one file or folder per format. It decides nothing
//! about the program: it chooses only the words, the layout and how much fits.

// The parts that several formats share.
mod call_tree;
mod diff;
mod diff_summary;
mod display_frames;
mod driver_frames;
mod environment;
mod environment_diff;
mod escape;
mod evidence;
mod expected_and_actual;
mod gpu;
mod headline;
mod job;
mod notes;
mod phrases;
mod rows;
mod schema_version;
mod stop_sentences;
mod summary;
pub mod words;

// The formats.
mod folded;
mod html;
mod json;
mod markdown;
mod pprof;
mod svg;
mod text;

pub use driver_frames::driver_frames;
pub use environment::{RunContextSection, environment};
pub use folded::folded;
pub use headline::headline;
pub use html::{diff_html, html};
pub use json::{diff_json, json};
pub use markdown::{ReproducerSection, markdown, ticket_markdown};
pub use notes::{OPEN_YAMA, restriction_and_remedy, unknown_records};
pub use phrases::event_names;
pub use pprof::pprof;
pub use svg::svg;
pub use text::{StopPart, TerminalSizeAndColour, TextLength, diff_text, stop_text, text};
