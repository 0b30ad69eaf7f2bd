//! Escapes text from a recording, which may come from anyone. It must stay plain text on a terminal and in a file.

use crate::text::{is_unsafe, printable};
use serde::Serialize;

/// The first `limit` characters, with an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

fn escape_in_json(json: &str, also: &[char]) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match (is_unsafe(c) && c != '\n') || also.contains(&c) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
    }
    escaped
}

pub fn json_for_terminal(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(escape_in_json(&serde_json::to_string_pretty(value)?, &[]) + "\n")
}

pub fn json_for_script_element(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(escape_in_json(&serde_json::to_string(value)?, &['<']))
}

/// Splits a sentence into pieces, each with whether it stood between backticks.
pub fn code_pieces(text: &str) -> Vec<(bool, String)> {
    let text = printable(text);
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return vec![(false, text)];
    }
    text.split('`').enumerate().map(|(index, piece)| (index % 2 == 1, piece.into())).collect()
}
