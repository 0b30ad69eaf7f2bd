//! The one-screen summary: the answer first, then the evidence.

mod commands;
mod detail;
mod diff;
mod findings;
mod flame;
mod flame_tree;
mod folded_stack;
mod init_file;
mod kernels;
mod page;
mod table;

pub use diff::diff_text;
pub use page::TerminalSizeAndColour;

use super::headline::{headline, whole_run};
use super::rows::SecondsTable;
use super::{job, notes, phrases};
use crate::analysis::Analysis;
use crate::analysis::compare::ComparedRuns;
use crate::analysis::ledger::RunLedger;
use crate::analysis::notes::Note;
use detail::SummaryShorteningLevel;
use flame_tree::TextFlameNode;
use page::{TextPage, TextStyle};

/// `flame_of` is the run whose stacks are drawn, and `closing` a last sentence.
pub fn text(analysis: &Analysis, flame_of: &RunLedger, screen: TerminalSizeAndColour, closing: Option<&str>) -> String {
    let tree = TextFlameNode::root(flame_of, &analysis.stacks);
    // A small screen loses detail, and never the answer at its top.
    let levels = (0..=SummaryShorteningLevel::MOST_CUTS).map(|cuts| SummaryShorteningLevel { cuts });
    let levels = levels.filter(|level| screen.is_terminal || level.is_wordy());
    let pages = levels.map(|level| page(analysis, (flame_of, &tree), screen, closing, level));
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

fn page(
    analysis: &Analysis,
    (flame_of, tree): (&RunLedger, &TextFlameNode),
    screen: TerminalSizeAndColour,
    closing: Option<&str>,
    detail: SummaryShorteningLevel,
) -> TextPage {
    let ComparedRuns { subject, baseline, .. } = analysis.comparison();
    let mut page = TextPage::new(screen);
    if let Some(job) = &analysis.job {
        page.paragraph("", TextStyle::Strong, &job::verdict(job));
        page.paragraph("", TextStyle::Accent, &job::reason(job, analysis.subject().debugger).unwrap_or_default());
        table::draw(&mut page, &job::table(job, detail.table_rows()));
        page.gap();
    }
    let (refusals, other_notes): (Vec<_>, Vec<_>) =
        analysis.notes.iter().partition(|note| matches!(note, Note::RefusedCommand(_) | Note::OverriddenCommand(_)));
    refusals.iter().for_each(|note| page.paragraph("", TextStyle::Warning, &notes::sentence(note, analysis)));
    page.paragraph("", TextStyle::Strong, &headline(analysis));
    page.paragraph("", TextStyle::Plain, &whole_run(analysis).unwrap_or_default());
    // Most users get the note on the sampler at every run, so it is not shown as a warning.
    let (footnotes, warnings): (Vec<_>, Vec<_>) =
        other_notes.into_iter().partition(|note| matches!(note, Note::Sampler(_)));
    for note in warnings {
        page.paragraph("", TextStyle::Warning, &notes::sentence(note, analysis));
    }
    page.gap();
    if subject.samples == 0 && analysis.diagnosis.findings.is_empty() {
        page.paragraph("", TextStyle::Plain, phrases::without_findings(&analysis.diagnosis).unwrap_or_default());
        commands::draw(&mut page, subject, detail.table_rows());
        kernels::draw(&mut page, analysis, detail.kernel_rows());
    } else {
        findings::draw(&mut page, &analysis.diagnosis, detail);
        commands::draw(&mut page, subject, detail.table_rows());
        kernels::draw(&mut page, analysis, detail.kernel_rows());
        if detail.has_ledger() {
            page.gap();
            table::draw(&mut page, &SecondsTable::of_ledger(subject, baseline, detail.table_rows()));
        }
    }
    page.gap();
    flame::draw(&mut page, analysis, flame_of, tree, detail.flame_lines());
    if detail.is_wordy() {
        page.gap();
    }
    footnotes.iter().for_each(|note| page.paragraph("", TextStyle::Faint, &notes::sentence(note, analysis)));
    let counts = (subject.samples > 0).then(|| phrases::counts(subject));
    page.paragraph("", TextStyle::Faint, &counts.as_deref().into_iter().chain(closing).collect::<Vec<_>>().join(" "));
    init_file::draw(&mut page, analysis);
    page
}

/// The tables of slow commands and of kernels without the rest of the text report, each with an id. An empty one is left out.
pub(super) fn tables(analysis: &Analysis) -> Vec<(&'static str, String)> {
    const ROWS: usize = 12;
    let [mut commands, mut kernels] = [(); 2].map(|()| TextPage::new(TerminalSizeAndColour::PLAIN));
    commands::draw(&mut commands, analysis.subject(), ROWS);
    kernels::draw(&mut kernels, analysis, ROWS);
    let tables = [("commands", commands.into_text()), ("kernels", kernels.into_text())];
    tables.into_iter().filter(|(_, table)| !table.trim().is_empty()).collect()
}

/// The flame summary without the rest of the text report.
pub(super) fn flame_summary(analysis: &Analysis, ledger: &RunLedger) -> String {
    const LINES: usize = 24;
    let mut page = TextPage::new(TerminalSizeAndColour::PLAIN);
    flame::draw(&mut page, analysis, ledger, &TextFlameNode::root(ledger, &analysis.stacks), LINES);
    page.into_text()
}
