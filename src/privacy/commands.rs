//! Hides the user's data in what was said to a debugger: strings, numbers and folders. The names of places and variables stay.

use super::known::words;
use super::numbers::{is_round, without_long_numbers};
use super::text::{LEFT_OUT, has_extension, pattern};
use crate::debugger::{gdb_command_text, gdb_commands, sanitizer};
use regex::{Captures, Regex};
use std::sync::LazyLock;

static IMPERSONAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(&[gdb_commands::IMPERSONAL_PATTERN, sanitizer::IMPERSONAL_PATTERN].join("|")));
/// Matches a command's name with a format such as `/8wx`, whose slash is not that of a folder.
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\s/]*(?:\s*/[0-9]*[a-z]{0,3}(?:\s+|$))?\s*"));
static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\sif[\s(]"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\d[\w.]*"));
/// Matches the start of a location that is a file with a line, or a line alone.
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:[^:=(]*\.[A-Za-z][\w+]*:|['"]…['"]:)?[0-9]{1,5}\b"#));

const COMMANDS_WITH_LINES: [&str; 11] =
    ["advance", "autostep", "b", "br", "break", "dprintf", "hbreak", "list", "tbreak", "u", "until"];

/// Whether this is an option or a command of a debugger that holds nothing of the user's.
pub fn is_impersonal(text: &str) -> bool {
    IMPERSONAL.is_match(text)
}

pub fn hide_in_command(command: &str) -> String {
    // A block of Python goes on in the following lines.
    let first_line = command.trim_start().lines().next().unwrap_or_default();
    if is_impersonal(first_line) {
        return first_line.into();
    }
    let shareable = without_strings(gdb_command_text::shareable_part(first_line));
    let (name, rest) = shareable.split_at(NAME.find(&shareable).map_or(0, |name| name.end()));
    let rest =
        if COMMANDS_WITH_LINES.contains(&name.trim_end()) { hide_in_location(rest) } else { hide_in_operands(rest) };
    match name.split_once('/') {
        Some((_, format)) if is_round(format.trim_end_matches(|c: char| !c.is_ascii_digit())) => {
            format!("{name}{rest}")
        }
        _ => without_long_numbers(name) + &rest,
    }
}

/// A location may be followed by a condition.
pub fn hide_in_location(location: &str) -> String {
    let location = without_folders(&without_strings(location));
    let (line, rest) = location.split_at(LINE.find(&location).map_or(0, |line| line.end()));
    format!("{line}{}", without_numbers(rest))
}

fn hide_in_operands(operands: &str) -> String {
    without_numbers(&without_folders(operands))
}

pub fn hide_in_condition(condition: &str) -> String {
    without_numbers(&without_strings(condition))
}

/// An error message can repeat any part of its command.
pub fn hide_in_message(message: &str) -> String {
    words::only_known(&hide_in_condition(message))
}

/// A string is the program's data, which no pattern can tell from a secret. Everything from the first quote to the last
/// goes, so that no way of escaping a quote matters.
fn without_strings(text: &str) -> String {
    const QUOTES: [char; 2] = ['"', '\''];
    let Some(start) = text.find(QUOTES) else { return text.into() };
    let (before, string) = text.split_at(start);
    let (quote, inside) = string.split_at(1);
    let is_closed = |end: &usize| inside[*end..].starts_with(quote) && !inside[..*end].ends_with('\\');
    let after = inside.rfind(QUOTES).filter(is_closed).map_or("", |end| &inside[end + 1..]);
    format!("{before}{quote}{LEFT_OUT}{quote}{after}")
}

/// A folder can have spaces, so everything up to the last slash goes. In a condition, a slash divides.
fn without_folders(text: &str) -> String {
    let (place, condition) = text.split_at(CONDITION.find(text).map_or(text.len(), |found| found.start()));
    match place.rsplit_once('/') {
        None => text.into(),
        Some((".", _)) => text.into(),
        Some((_, file)) if has_extension(file) => format!("{LEFT_OUT}/{file}{condition}"),
        Some(_) => format!("{LEFT_OUT}{condition}"),
    }
}

/// Round numbers stay, as in `ignore 1 1000`. A value that is compared, assigned or passed must also be short.
fn without_numbers(text: &str) -> String {
    const LONGEST_VALUE: usize = 2;
    let values_start = text.find(['=', '<', '>', '(', '[', '{', ',']).unwrap_or(text.len());
    let replace = |found: &Captures| {
        let number = found.get_match();
        let stays = is_round(number.as_str()) && (number.start() < values_start || number.len() <= LONGEST_VALUE);
        if stays { number.as_str() } else { LEFT_OUT }.to_owned()
    };
    NUMBER.replace_all(text, replace).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_counts_and_plain_settings_stay() {
        let whole = [
            "break a.c:317 if n == 2",
            "break ./3d.cu:317",
            "tbreak 317",
            "break grid::sweep_1024 if cells/rows < 0",
            "ignore 1 1000",
            "set print elements 200",
            "set cuda api_failures hide",
            "x/50000wx cells",
            "p /x flags",
            "--tool racecheck",
        ];
        assert_eq!(whole.map(hide_in_command), whole);
    }

    #[test]
    fn a_command_that_can_hold_anything_keeps_its_name() {
        let cut = [
            ("set exec-wrapper env DB=abc", "set exec-wrapper"),
            ("with confirm off -- set env B=abc", "with"),
            ("set $k='abc'", "set $k"),
            ("set en PIN 1234", "set en"),
            ("echo abc", "echo"),
            ("!abc", "!"),
            ("thread apply all echo abc", "thread apply all"),
            ("--log-file=abc", "--log-file"),
        ];
        for (command, kept) in cut {
            assert_eq!(hide_in_command(command), kept);
        }
    }

    #[test]
    fn strings_numbers_and_folders_go() {
        let cut = [
            ("break pay if card == 4711", "break pay if card == …"),
            ("break pay if card == 5000 || card == 0xc0de", "break pay if card == … || card == …"),
            ("break pay if $_streq(who, 'ann') && n > 1", "break pay if $_streq(who, '…') && n > 1"),
            (r#"call greet("a \"b\" c", 4711)"#, r#"call greet("…", …)"#),
            (r#"call greet("ann's"#, r#"call greet("…""#),
            ("set var card = 4711", "set var card = …"),
            ("print 4711", "print …"),
            ("condition 1 card==4711", "condition 1 card==…"),
            ("-c4711", "-c…"),
            ("break /srv/Big Kestrel/a.c:317 if n/2 > 1", "break …/a.c:317 if n/2 > 1"),
            ("source Kestrel/init.gdb", "source …/init.gdb"),
            ("record save /srv/Kestrel", "record …"),
        ];
        for (command, kept) in cut {
            assert_eq!(hide_in_command(command), kept);
        }
    }
}
