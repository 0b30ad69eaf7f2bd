//! The marks that stand for something hidden, and the ways of cutting text that all parts of this module share.

use regex::Regex;

/// This stands for a whole value.
pub const HIDDEN: &str = "[redacted]";
/// This stands for a part of a text.
pub const LEFT_OUT: &str = "…";

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the name ends as that of a file does, and that of a folder seldom does.
pub fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, extension)| !stem.is_empty() && extension.contains(char::is_alphabetic))
}

/// Changes each line, and keeps the line breaks.
pub fn edit_lines(text: &str, edit: impl FnMut(&str) -> String) -> String {
    text.split('\n').map(edit).collect::<Vec<_>>().join("\n")
}
