//! Draws a stop of `reach`, or a job that stands still.

use super::page::{TextPage, TextStyle, clip_start, pad};
use crate::report::summary::{StackLine, StopSummary};
use unicode_width::UnicodeWidthStr;

/// A longer stack loses its middle.
const LINES_OF_STACK: usize = 16;
const OUTERMOST_LINES: usize = 3;
const STACKS_OF_GROUP: usize = 5;
const GROUPS: usize = 12;
const INDENT: &str = "    ";

/// With `is_full`, nothing is left out.
pub fn draw_processes(page: &mut TextPage, stop: &StopSummary, is_full: bool) {
    let limit = |usual| if is_full { usize::MAX } else { usual };
    for group in stop.groups.iter().take(limit(GROUPS)) {
        page.paragraph("", if group.differs { TextStyle::Strong } else { TextStyle::Plain }, &group.title);
        for (title, lines) in group.stacks.iter().take(limit(STACKS_OF_GROUP)) {
            page.paragraph("  ", TextStyle::Plain, title);
            draw_stack(page, lines, limit(LINES_OF_STACK));
        }
        left_out(page, "  ", group.stacks.len().saturating_sub(limit(STACKS_OF_GROUP)), "places of other threads");
    }
    left_out(page, "", stop.groups.len().saturating_sub(limit(GROUPS)), "groups of processes");
    page.paragraph("", TextStyle::Plain, stop.about_stacks.unwrap_or_default());
}

pub fn draw_rest(page: &mut TextPage, stop: &StopSummary) {
    stop.about_gpu.iter().for_each(|sentence| page.paragraph("", TextStyle::Strong, sentence));
    for step in &stop.next_steps {
        page.paragraph("", TextStyle::Plain, &format!("{}:", step.purpose));
        page.verbatim(TextStyle::Accent, &step.command);
    }
}

fn draw_stack(page: &mut TextPage, lines: &[StackLine], limit: usize) {
    if lines.is_empty() {
        page.paragraph(INDENT, TextStyle::Faint, "No stack could be read.");
    }
    let hidden = if lines.len() > limit { limit - OUTERMOST_LINES - 1..lines.len() - OUTERMOST_LINES } else { 0..0 };
    let widest = |width: fn(&StackLine) -> usize| lines.iter().map(width).max().unwrap_or(0);
    let source_width = widest(|line| line.source.as_deref().map_or(0, str::width)).min(page.columns / 2);
    let name_width = widest(|line| line.function.width()).min(page.columns - source_width - INDENT.len() - 2);
    for (index, line) in lines.iter().enumerate() {
        if !hidden.contains(&index) {
            let source = clip_start(line.source.as_deref().unwrap_or_default(), source_width);
            let name = format!("{INDENT}{}  ", pad(&line.function, name_width));
            page.line(&[(TextStyle::Plain, &name), (TextStyle::Accent, &source)]);
        } else if index == hidden.start {
            left_out(page, INDENT, hidden.len(), "frames");
        }
    }
}

fn left_out(page: &mut TextPage, indent: &str, count: usize, what: &str) {
    if count > 0 {
        page.paragraph(indent, TextStyle::Faint, &format!("… more {what}: {count}"));
    }
}
