//! A table of seconds, with a bar for the time that each row has gained or saved.

use super::page::{TextPage, TextStyle, pad};
use crate::report::rows::SecondsTable;
use unicode_width::UnicodeWidthStr;

const NUMBER_WIDTH: usize = 9;
const LONGEST_BAR: usize = 16;
const NARROWEST_LABELS: usize = 21;

pub fn draw(page: &mut TextPage, table: &SecondsTable) {
    // A narrow terminal keeps the last columns.
    let dropped = table.columns.len().saturating_sub((page.columns - NARROWEST_LABELS) / NUMBER_WIDTH);
    let cells =
        |cells: Vec<&str>| cells[dropped..].iter().map(|cell| format!("{cell:>NUMBER_WIDTH$}")).collect::<String>();
    let titles = cells(table.columns.into());
    let room = page.columns - titles.len();
    let widths = table.rows.iter().map(|row| row.label.width() + 2).chain([NARROWEST_LABELS, table.title.len()]);
    let label_width = widths.max().unwrap_or(0).min(room);
    let bar_width = (room - label_width).saturating_sub(2).min(LONGEST_BAR);

    page.line(&[(TextStyle::Strong, &pad(table.title, label_width)), (TextStyle::Faint, &titles)]);
    for row in &table.rows {
        let bar = if bar_width > 0 { format!("  {}", bar(row.bar * bar_width as f64)) } else { String::new() };
        page.line(&[
            (TextStyle::Plain, &pad(&format!("  {}", row.label), label_width)),
            (TextStyle::Plain, &cells(row.cells.iter().map(String::as_str).collect())),
            (TextStyle::Accent, &bar),
        ]);
    }
}

/// `length` is in columns. One below zero, for time that was saved, gets a lighter bar.
pub fn bar(length: f64) -> String {
    if length < 0.0 {
        return "░".repeat(-length.round() as usize);
    }
    let eighths = (length * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
