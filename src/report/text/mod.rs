//! The one-screen summary, and the full report as text.

mod clipping;
mod commands;
mod detail;
mod diff;
mod findings;
mod flame;
mod kernels;
mod page;
mod stop;
mod table;

pub(super) use commands::{CommandRowText, command_rows};
pub use detail::TextLength;
pub use diff::diff_text;
pub use page::TerminalSizeAndColour;

use super::job;
use super::summary::{FlameSummary, NotePosition, StopSummary, Summary, SummaryBlock};
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use detail::TextDetail;
use page::{TextPage, TextStyle};

/// `flame_of` is the run whose stacks are drawn, and `closing` a last sentence.
pub fn text(
    analysis: &Analysis,
    flame_of: &RunLedger,
    screen: TerminalSizeAndColour,
    length: TextLength,
    closing: Option<&str>,
) -> String {
    let summary = Summary::of(analysis, flame_of);
    if let Some(stop) = &summary.stop {
        let mut page = TextPage::new(screen);
        page.paragraph("", TextStyle::Strong, &summary.headline);
        summary.notes.iter().for_each(|note| page.paragraph("", TextStyle::Warning, &note.summary));
        page.gap();
        draw_stop(&mut page, stop, length == TextLength::Full);
        page.gap();
        page.paragraph("", TextStyle::Faint, closing.unwrap_or_default());
        return page.into_text();
    }
    let mut last = None;
    // A small screen loses detail, and never the answer at its top.
    for detail in TextDetail::longest_first(length, summary.has_run_alone()) {
        let page = last.insert(page(&summary, screen, closing, detail));
        if page.height() < screen.rows {
            break;
        }
    }
    last.map(TextPage::into_text).unwrap_or_default()
}

fn page(summary: &Summary, screen: TerminalSizeAndColour, closing: Option<&str>, detail: TextDetail) -> TextPage {
    let mut page = TextPage::new(screen);
    page.has_gaps = detail.is_roomy;
    let notes = |page: &mut TextPage, position, style| {
        for note in summary.notes.iter().filter(|note| note.position == position) {
            page.paragraph("", style, &note.summary);
        }
    };
    if let Some(job) = &summary.job {
        page.paragraph("", TextStyle::Strong, &job.verdict);
        page.paragraph("", TextStyle::Accent, job.reason.as_deref().unwrap_or_default());
        table::draw(&mut page, &job::table(job.ranks, detail.table_rows));
        page.gap();
    }
    notes(&mut page, NotePosition::AboveHeadline, TextStyle::Warning);
    page.paragraph("", TextStyle::Strong, &summary.headline);
    page.paragraph("", TextStyle::Plain, summary.whole_run.as_deref().unwrap_or_default());
    notes(&mut page, NotePosition::BelowHeadline, TextStyle::Warning);
    page.gap();
    for block in summary.blocks() {
        draw_block(&mut page, &block, detail);
    }
    commands::draw(&mut page, &summary.commands, detail.table_rows);
    if let Some(gpu) = summary.gpu.as_ref().filter(|_| detail.has_gpu_table) {
        kernels::draw(&mut page, gpu, detail.table_rows);
    }
    if let Some(ledger) = summary.ledger.as_ref().filter(|_| detail.has_ledger) {
        page.gap();
        table::draw(&mut page, ledger);
    }
    page.gap();
    for sentence in if detail.has_all_evidence { &summary.ruled_out_in_full } else { &summary.ruled_out_in_brief } {
        page.paragraph("", TextStyle::Plain, sentence);
    }
    notes(&mut page, NotePosition::Footer, TextStyle::Faint);
    let counts = summary.ledger.is_some().then_some(&*summary.sample_counts);
    page.paragraph("", TextStyle::Faint, &counts.into_iter().chain(closing).collect::<Vec<_>>().join(" "));
    if let Some(settings) = &summary.helpful_settings {
        page.gap();
        page.paragraph("", TextStyle::Strong, &settings.title);
        settings.lines.iter().for_each(|line| page.verbatim(TextStyle::Accent, line));
    }
    page
}

fn draw_block(page: &mut TextPage, block: &SummaryBlock, detail: TextDetail) {
    match block {
        SummaryBlock::WithoutFindings(sentence) => page.paragraph("", TextStyle::Strong, sentence),
        SummaryBlock::Heading(heading) => {
            page.gap();
            page.paragraph("", TextStyle::Strong, heading);
        }
        SummaryBlock::Finding(finding) => findings::draw(page, finding, detail),
        SummaryBlock::OtherCauses(sentence) if detail.is_roomy => page.paragraph("   ", TextStyle::Plain, sentence),
        SummaryBlock::OtherCauses(_) => {}
        SummaryBlock::Stop(stop) => draw_stop(page, stop, false),
        SummaryBlock::Flame(flame) => flame::draw(page, flame, &flame.lines_within(detail.flame_lines)),
    }
}

fn draw_stop(page: &mut TextPage, summary: &StopSummary, is_full: bool) {
    stop::draw_processes(page, summary, is_full);
    page.gap();
    stop::draw_rest(page, summary);
}

/// The two parts in which `reach` prints a stop, before and after it has asked the debugger.
#[derive(Clone, Copy)]
pub enum StopPart {
    Processes,
    Rest,
}

/// It is empty if the part has nothing to say.
pub fn stop_text(analysis: &Analysis, part: StopPart, screen: TerminalSizeAndColour) -> String {
    let mut page = TextPage::new(screen);
    match (StopSummary::of(analysis), part) {
        (Some(summary), StopPart::Processes) => stop::draw_processes(&mut page, &summary, false),
        (Some(summary), StopPart::Rest) => stop::draw_rest(&mut page, &summary),
        (None, _) => {}
    }
    if page.height() > 0 { page.into_text() } else { String::new() }
}

pub(super) fn whole_stop(summary: &StopSummary) -> String {
    on_its_own(|page| draw_stop(page, summary, false)).unwrap_or_default()
}

/// The table of slow commands without the rest of the text report. `None` if it would be empty.
pub(super) fn command_table(summary: &Summary) -> Option<String> {
    on_its_own(|page| commands::draw(page, &summary.commands, TextDetail::FULL.table_rows))
}

pub(super) fn gpu_table(summary: &Summary) -> Option<String> {
    let gpu = summary.gpu.as_ref()?;
    on_its_own(|page| kernels::draw(page, gpu, TextDetail::FULL.table_rows))
}

pub(super) fn flame_summary(flame: &FlameSummary) -> String {
    on_its_own(|page| flame::draw(page, flame, &flame.lines)).unwrap_or_default()
}

fn on_its_own(draw: impl FnOnce(&mut TextPage)) -> Option<String> {
    let mut page = TextPage::new(TerminalSizeAndColour::PLAIN);
    draw(&mut page);
    (page.height() > 0).then(|| page.into_text())
}
