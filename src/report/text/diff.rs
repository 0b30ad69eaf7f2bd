//! The text report of a diff.

use super::page::{TerminalSizeAndColour, TextPage, TextStyle};
use super::table;
use crate::analysis::diff::RecordingDiff;
use crate::report::{diff, environment_diff};

const ROW_LIMIT: usize = 15;

pub fn diff_text(diff: &RecordingDiff, screen: TerminalSizeAndColour) -> String {
    let mut page = TextPage::new(screen);
    page.paragraph("", TextStyle::Strong, &diff::headline(diff));
    let [before, after] = &diff.files.names;
    page.paragraph("", TextStyle::Plain, &format!("Before is {before}, and after is {after}."));
    diff::notes(diff).iter().for_each(|note| page.paragraph("", TextStyle::Warning, note));
    for table in diff::tables(diff, ROW_LIMIT) {
        page.gap();
        table::draw(&mut page, &table);
    }
    page.gap();
    let changes = environment_diff::environment_changes(diff);
    page.paragraph("", TextStyle::Strong, environment_diff::title(&changes));
    changes.iter().for_each(|change| page.paragraph("  ", TextStyle::Plain, &change.to_string()));
    page.into_text()
}
