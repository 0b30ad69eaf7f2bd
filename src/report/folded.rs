//! Folded stacks, as flame-graph tools read them: `root;…;leaf microseconds`.

use super::View;
use crate::ledger::{Cost, Profile, ranked};
use crate::recording::StackEnd;

pub fn folded(view: &View, profile: &Profile) -> String {
    let of_program = profile.entries.iter().filter(|entry| !entry.cost.is_set_aside() && entry.cost != Cost::Unsampled);
    let lines = ranked(of_program.map(|entry| (entry.stack, entry.seconds))).into_iter().map(|(stack, seconds)| {
        let Some(stack) = stack else { return ("[no stack]".to_owned(), seconds) };
        let cut = cut_mark(view.readings.recording.stacks[stack.index()].end).map(String::from);
        let names = view
            .readings
            .calls(stack)
            .into_iter()
            .map(|call| call.name().replace(';', ":").replace(char::is_control, "?"));
        (cut.into_iter().chain(names).collect::<Vec<_>>().join(";"), seconds)
    });
    let mut lines = ranked(lines);
    lines.sort_by(|a, b| a.0.cmp(&b.0));
    let weighted = lines.into_iter().map(|(stack, seconds)| (stack, (seconds * 1e6).round() as u64));
    weighted.filter(|&(_, weight)| weight > 0).map(|(stack, weight)| format!("{stack} {weight}\n")).collect()
}

/// Stands in for the frames that are missing at the root of a stack.
pub fn cut_mark(end: StackEnd) -> Option<&'static str> {
    Some(match end {
        StackEnd::Complete => return None,
        StackEnd::DepthLimit => "[cut: depth limit]",
        StackEnd::NoUnwindInfo => "[cut: no unwind info]",
        StackEnd::MissingRegister => "[cut: missing register]",
        StackEnd::UnreadableMemory => "[cut: unreadable memory]",
        StackEnd::BadFrame => "[cut: bad frame]",
    })
}
