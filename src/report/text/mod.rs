//! The one-screen summary: the answer first, then the evidence.

mod diff;
mod findings;
mod flame;
mod flame_tree;
mod lasting;
mod page;
mod table;

pub use diff::diff_text;

use super::notes::SAMPLER_NOTE;
use super::rows::SecondsTable;
use super::{View, phrases};
use crate::analysis::compare::Comparison;
use crate::analysis::ledger::RunLedger;
use flame_tree::FlameNode;
use page::{TextPage, TextStyle};

#[derive(Clone, Copy, Debug)]
pub struct ScreenFormat {
    pub columns: usize,
    pub rows: usize,
    pub has_colour: bool,
}

impl ScreenFormat {
    /// For a file or a pipe.
    pub const PLAIN: Self = Self { columns: 120, rows: 40, has_colour: false };
}

/// `flame_of` is the run whose stacks are drawn, and `closing` a last sentence.
pub fn text(view: &View, flame_of: &RunLedger, screen: ScreenFormat, closing: Option<&str>) -> String {
    let tree = FlameNode::root(flame_of, &view.readings);
    // A small screen loses detail, and never the answer at its top.
    let pages =
        (0..=DetailLevel::LEAST).map(|cuts| page(view, (flame_of, &tree), screen, closing, DetailLevel { cuts }));
    let mut last = None;
    for page in pages {
        let fits = page.height() < screen.rows;
        last = Some(page);
        if fits {
            break;
        }
    }
    last.map(TextPage::into_text).unwrap_or_default()
}

/// How much each part may show.
#[derive(Clone, Copy)]
struct DetailLevel {
    cuts: usize,
}

impl DetailLevel {
    const LEAST: usize = 14;

    fn flame_lines(self) -> usize {
        14 - self.cuts
    }

    fn table_rows(self) -> usize {
        [6, 5, 4, 3, 3][self.cuts / 3]
    }

    fn places(self) -> usize {
        [4, 3, 2, 2][self.cuts / 4]
    }

    fn is_wordy(self) -> bool {
        self.cuts < 9
    }
}

fn page(
    view: &View,
    (flame_of, tree): (&RunLedger, &FlameNode),
    screen: ScreenFormat,
    closing: Option<&str>,
    detail: DetailLevel,
) -> TextPage {
    let Comparison { subject, baseline, .. } = view.comparison();
    let mut page = TextPage::new(screen);
    if let Some(job) = &view.job {
        page.paragraph("", TextStyle::Strong, &job.verdict);
        page.paragraph("", TextStyle::Accent, job.reason.as_deref().unwrap_or_default());
        table::draw(&mut page, &job.table(detail.table_rows()));
        page.gap();
    }
    page.paragraph("", TextStyle::Strong, &view.headline);
    let (footnotes, warnings): (Vec<_>, Vec<_>) = view.notes.iter().partition(|note| note.id == SAMPLER_NOTE);
    for note in warnings {
        page.paragraph("", TextStyle::Warning, &note.summary);
    }
    page.gap();
    if subject.samples == 0 && view.diagnosis.findings.is_empty() {
        page.paragraph("", TextStyle::Plain, phrases::without_findings(view).unwrap_or_default());
    } else {
        table::draw(&mut page, &SecondsTable::of_ledger(subject, baseline, detail.table_rows()));
        page.gap();
        findings::draw(&mut page, view, detail);
    }
    page.gap();
    flame::draw(&mut page, view, flame_of, tree, detail.flame_lines());
    if detail.is_wordy() {
        page.gap();
    }
    footnotes.iter().for_each(|note| page.paragraph("", TextStyle::Faint, &note.summary));
    let counts = (subject.samples > 0).then(|| phrases::counts(subject));
    page.paragraph("", TextStyle::Faint, &counts.as_deref().into_iter().chain(closing).collect::<Vec<_>>().join(" "));
    lasting::draw(&mut page, view);
    page
}

/// That part of the summary alone.
pub(super) fn flame_summary(view: &View, profile: &RunLedger) -> String {
    const LINES: usize = 24;
    let mut page = TextPage::new(ScreenFormat { columns: 100, ..ScreenFormat::PLAIN });
    flame::draw(&mut page, view, profile, &FlameNode::root(profile, &view.readings), LINES);
    page.into_text()
}
