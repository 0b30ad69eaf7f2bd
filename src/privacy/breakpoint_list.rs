//! Hides what is the user's in the output of `info breakpoints`.

use super::commands::{hide_in_command, hide_in_condition, hide_in_location, hide_in_message};
use super::known::words;
use super::text::{LEFT_OUT, edit_lines, pattern};
use crate::debugger::breakpoint_listing;
use regex::Regex;
use std::sync::LazyLock;

static FIXED_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(breakpoint_listing::FIXED_LINE_PATTERN));
static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(breakpoint_listing::ENTRY_PATTERN));
static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(breakpoint_listing::CONDITION_PATTERN));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:0x[0-9a-f]+\s+)?"));

/// Keeps the places and the variables.
pub fn hide_data(list: &str) -> String {
    edit_lines(list, |line| {
        if FIXED_LINE.is_match(line) {
            words::only_known(line)
        } else if let Some((columns, rest)) = split_after(&ENTRY, line) {
            format!("{columns}{}", hide_in_entry(rest))
        } else if let Some((start, condition)) = split_after(&CONDITION, line) {
            format!("{start}{}", hide_in_condition(condition))
        } else if line.starts_with(' ') {
            // gdb indents the commands of a breakpoint with spaces, and its own remarks with a tab.
            format!("        {}", hide_in_command(line))
        } else {
            hide_in_message(line)
        }
    })
}

/// Keeps only the kinds of the entries, their hits, and whether they have conditions.
pub fn anonymize(list: &str) -> String {
    let mut kept = String::new();
    for line in list.lines() {
        if FIXED_LINE.is_match(line) {
            kept += &format!("{line}\n");
        } else if let Some((start, _)) = split_after(&ENTRY, line).or_else(|| split_after(&CONDITION, line)) {
            kept += &format!("{start} {LEFT_OUT}\n");
        }
    }
    words::only_known(&kept)
}

fn hide_in_entry(entry: &str) -> String {
    let (address, place) = split_after(&ADDRESS, entry).unwrap_or(("", entry));
    match place.split_once(" at ").filter(|_| place.starts_with("in ")) {
        Some((function, line)) => format!("{address}{function} at {}", hide_in_location(line)),
        None => format!("{address}{}", hide_in_location(place)),
    }
}

fn split_after<'a>(start: &Regex, line: &'a str) -> Option<(&'a str, &'a str)> {
    Some(line.split_at(start.find(line)?.end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "\
Num     Type           Disp Enb Address            What
1       breakpoint     keep y   <MULTIPLE>
\tstop only if card == 4711
\tbreakpoint already hit 317 times
        shell notify kestrel
1.1                         N*  0x0000555555555131 in pay(int) at /srv/Big Kestrel/pay.c:317
2       breakpoint     keep y   <PENDING>          kestrel/late.c:5
";

    #[test]
    fn a_shared_list_has_places_and_hits_but_no_data() {
        let shared = LIST.replace("4711", "…").replace(" notify kestrel", "");
        assert_eq!(hide_data(LIST), shared.replace("/srv/Big Kestrel", "…").replace("kestrel", "…"));
    }

    #[test]
    fn an_anonymous_list_still_shows_a_pending_breakpoint_and_an_invalid_condition() {
        let anonymous = anonymize(LIST);
        assert!(
            ["<PENDING> …", " N* …", "stop only if …", "hit 317 times"].iter().all(|part| anonymous.contains(part))
        );
        assert!(["pay", "card", "estrel", "late"].iter().all(|part| !anonymous.contains(part)), "{anonymous}");
    }
}
