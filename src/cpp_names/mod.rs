//! Reads the names of C++ functions, and shortens those of templates to what a reader needs.

mod demangle;
mod libraries;
mod pattern;
mod shorten;
mod syntax;

pub use demangle::{demangle, parameters};
pub use libraries::{is_from_known_library, is_in_library_namespace};
pub use pattern::{FunctionPattern, NameFit, without_template_arguments};
pub use shorten::{shorten, shorten_distinctly};
pub use syntax::{identifier, takes_lambda, without_parameters};
