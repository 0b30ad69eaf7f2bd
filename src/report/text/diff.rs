//! Two recordings side by side.

use super::page::{TextPage, TextStyle};
use super::{ScreenFormat, table};
use crate::report::Diff;

const ROWS: usize = 15;

pub fn diff_text(diff: &Diff, screen: ScreenFormat) -> String {
    let mut page = TextPage::new(screen);
    page.paragraph("", TextStyle::Strong, &diff.headline);
    diff.notes.iter().for_each(|note| page.paragraph("", TextStyle::Warning, note));
    for table in diff.tables(ROWS) {
        page.gap();
        table::draw(&mut page, &table);
    }
    page.gap();
    page.paragraph("", TextStyle::Strong, diff.environment_title());
    for change in &diff.environment {
        page.paragraph("  ", TextStyle::Plain, &change.to_string());
    }
    page.into_text()
}
