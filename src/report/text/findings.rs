//! One numbered finding, with its places, evidence and remedies.

use super::clipping::clip_distinctly;
use super::detail::TextDetail;
use super::page::{TextPage, TextStyle, clip_start, pad};
use super::table::bar;
use crate::report::summary::{FindingSummary, PlaceRow, RemedySummary};
use crate::report::words;
use std::collections::BTreeSet;
use unicode_width::UnicodeWidthStr;

pub fn draw(page: &mut TextPage, finding: &FindingSummary, detail: TextDetail) {
    draw_title(page, finding);
    let row_limit = if finding.number == 1 { detail.places } else { detail.later_places };
    draw_places(page, &finding.rows[..finding.rows.len().min(row_limit)]);
    let evidence = if detail.has_all_evidence { &finding.evidence } else { &finding.culprits };
    page.paragraph("   ", TextStyle::Plain, &evidence.join(" "));
    let is_shown = |remedy: &&RemedySummary| detail.has_all_remedies || remedy.is_essential;
    for (index, remedy) in finding.remedies.iter().filter(is_shown).enumerate() {
        page.paragraph(if index == 0 { "   Try: " } else { "   Or:  " }, TextStyle::Accent, &remedy.sentence());
    }
}

/// A share of the added time stands in columns at the right, with a bar, if the title leaves room for that.
fn draw_title(page: &mut TextPage, finding: &FindingSummary) {
    const BAR_WIDTH: usize = 10;
    const FIGURES_WIDTH: usize = 17;
    let lead = format!("{}. ", finding.number);
    let title_width = page.columns - FIGURES_WIDTH - BAR_WIDTH;
    match finding.in_part {
        Some(in_part) if lead.len() + finding.summary.width() <= title_width => {
            let figures =
                format!(" {:>9} {:>4}  ", words::added_seconds(in_part.added_s), words::percent(in_part.share));
            let title = pad(&(lead + finding.summary), title_width) + &figures;
            page.line(&[(TextStyle::Strong, &title), (TextStyle::Accent, &bar(in_part.share * BAR_WIDTH as f64))]);
            page.paragraph("     ", TextStyle::Plain, finding.events_in_words.as_deref().unwrap_or_default());
        }
        _ => page.paragraph(&lead, TextStyle::Strong, &format!("{} ({})", finding.summary, finding.size_with_events())),
    }
}

/// Where the lines are too long, the library call around a kernel is left out first, and then the names are cut. The file and the
/// line stay.
fn draw_places(page: &mut TextPage, rows: &[PlaceRow]) {
    const SHARE_WIDTH: usize = 10;
    const NARROWEST_FUNCTION: usize = 22;
    const GAPS_WIDTH: usize = "  ".len() + " at ".len();
    let widest = |texts: &[&str]| texts.iter().map(|text| text.width()).max().unwrap_or(0);
    let mut whats: Vec<_> = rows.iter().map(|row| row.what.as_deref().unwrap_or_default()).collect();
    let functions: Vec<_> = rows.iter().map(|row| row.function.as_deref().unwrap_or_default()).collect();
    let sources: Vec<_> = rows.iter().map(|row| row.source.as_deref().unwrap_or_default()).collect();

    let room = page.columns - SHARE_WIDTH;
    let source_width = widest(&sources).min(room / 2);
    let for_names = (room - source_width).saturating_sub(GAPS_WIDTH);
    let brief: Vec<_> = whats.iter().map(|what| what.split_once(" in ").map_or(*what, |(inner, _)| inner)).collect();
    if widest(&whats) + widest(&functions) > for_names
        && BTreeSet::from_iter(brief.iter().zip(&sources)).len() == rows.len()
    {
        whats = brief;
    }
    let for_what = for_names.saturating_sub(widest(&functions).min(NARROWEST_FUNCTION)).max(for_names / 2);
    let what_width = widest(&whats).min(for_what);
    let function_width = for_names - what_width;
    let names = clip_distinctly(&whats, what_width).into_iter().zip(clip_distinctly(&functions, function_width));
    for ((what, function), row) in names.zip(rows) {
        let what = if what_width > 0 { pad(&what, what_width) + "  " } else { String::new() };
        let source = row.source.as_ref().map(|source| format!(" at {}", clip_start(source, source_width)));
        let line = format!("   {:>5}  {what}{function}{}", row.share, source.unwrap_or_default());
        page.line(&[(TextStyle::Plain, &line)]);
    }
}
