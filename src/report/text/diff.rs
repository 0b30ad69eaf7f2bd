//! Two recordings side by side.

use super::page::{Page, Tone};
use super::{Screen, table};
use crate::report::Diff;

const ROWS: usize = 15;

pub fn diff_text(diff: &Diff, screen: Screen) -> String {
    let mut page = Page::new(screen);
    page.paragraph("", Tone::Strong, &diff.headline);
    diff.notes.iter().for_each(|note| page.paragraph("", Tone::Warning, note));
    for table in diff.tables(ROWS) {
        page.gap();
        table::draw(&mut page, &table);
    }
    page.gap();
    page.paragraph("", Tone::Strong, diff.environment_title());
    for change in &diff.environment {
        page.paragraph("  ", Tone::Plain, &change.to_string());
    }
    page.into_text()
}
