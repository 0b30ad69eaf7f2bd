//! Puts names and counts into the form in which every message and report shows them.

/// Whether the character controls a terminal, reorders the text around it, or is forbidden in XML.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

pub fn printable(text: &str) -> String {
    text.replace(is_unsafe, "\u{fffd}")
}

/// Keeps line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    text.replace(|c| is_unsafe(c) && c != '\n' && c != '\t', "\u{fffd}")
}

pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}
