//! Draws the lines of the flame summary as a tree.

use super::clipping::clip_distinctly;
use super::page::{TextPage, TextStyle, clip, clip_start, pad};
use crate::report::summary::{FlameLine, FlameSummary};
use crate::report::words;
use unicode_width::UnicodeWidthStr;

pub fn draw(page: &mut TextPage, flame: &FlameSummary, lines: &[FlameLine]) {
    if lines.is_empty() {
        return;
    }
    page.gap();
    page.paragraph("", TextStyle::Strong, &flame.title);
    let in_words = if flame.is_added_time { words::added_seconds } else { words::seconds };
    let seconds: Vec<_> = lines.iter().map(|line| in_words(line.seconds)).collect();
    let seconds_width = seconds.iter().map(|seconds| seconds.width()).max().unwrap_or(0) + 2;
    let source_width = lines.iter().flat_map(|line| &line.source).map(|source| source.width()).max().unwrap_or(0);
    let for_both = page.columns.saturating_sub(seconds_width + " ".len() + "  ".len());
    let widest_label = (0..lines.len()).map(|index| label(lines, index, for_both).width()).max().unwrap_or(0);
    let source_width = source_width.min(for_both.saturating_sub(widest_label).max(page.columns * 2 / 5));
    let room = for_both.saturating_sub(source_width);

    let labels: Vec<_> = (0..lines.len()).map(|index| label(lines, index, room)).collect();
    let width = labels.iter().map(|label| label.width()).max().unwrap_or(0).min(room);
    for ((line, label), seconds) in lines.iter().zip(labels).zip(seconds) {
        let source = clip_start(line.source.as_deref().unwrap_or_default(), source_width);
        page.line(&[
            (TextStyle::Plain, &format!("{seconds:>seconds_width$} {}", pad(&label, width))),
            (TextStyle::Faint, &format!("  {source}")),
        ]);
    }
}

fn label(lines: &[FlameLine], index: usize, room: usize) -> String {
    let branches = branches(lines, index);
    let room = room.saturating_sub(branches.width());
    let line = &lines[index];
    let text = |line: &FlameLine| line.rest.as_ref().map_or_else(|| chain(&line.frames, room), |rest| clip(rest, room));
    let at_same_depth: Vec<_> = lines.iter().filter(|other| other.depth == line.depth).map(text).collect();
    let position = lines[..index].iter().filter(|other| other.depth == line.depth).count();
    branches + &clip_distinctly(&at_same_depth.iter().map(String::as_str).collect::<Vec<_>>(), room)[position]
}

/// The strokes that lead to a line.
fn branches(lines: &[FlameLine], index: usize) -> String {
    let own_depth = lines[index].depth;
    let stroke = |depth| {
        let next_at_depth = lines[index + 1..].iter().find(|later| later.depth <= depth);
        match (depth == own_depth, next_at_depth.is_some_and(|later| later.depth == depth)) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        }
    };
    (1..=own_depth).map(stroke).collect()
}

/// A chain that is too long loses its middle, and then its start.
fn chain(frames: &[String], room: usize) -> String {
    let [first, .., last] = frames else { return frames.concat() };
    let shortened = (2..frames.len()).map(|from| format!("{first} → … → {}", frames[from..].join(" → ")));
    std::iter::once(frames.join(" → "))
        .chain(shortened)
        .find(|text| text.width() <= room)
        .unwrap_or_else(|| format!("… → {last}"))
}
