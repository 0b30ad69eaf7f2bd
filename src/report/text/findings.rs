//! The numbered findings, each with its places, evidence and remedies.

use super::Detail;
use super::page::{Page, Tone, pad};
use crate::compare::Comparison;
use crate::diagnose::{Finding, Place, words};
use crate::report::View;
use unicode_width::UnicodeWidthStr;

/// A place with less of its finding is left out.
const SMALLEST_PLACE: f64 = 0.03;

pub fn draw(page: &mut Page, view: &View, detail: Detail) {
    let diagnosis = &view.diagnosis;
    if !diagnosis.has_enough_samples {
        page.paragraph("", Tone::Strong, "Too few samples to tell. Give the program more work, or raise --rate.");
    } else if diagnosis.findings.is_empty() {
        page.paragraph("", Tone::Strong, "Nothing stands out: no cause that dbgprof knows holds a tenth of the run.");
    }
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        let title =
            format!("{} ({}, {})", finding.summary, words::seconds(finding.seconds), share(finding, view.comparison()));
        page.paragraph(&format!("{}. ", index + 1), Tone::Strong, &title);
        draw_places(page, finding, detail.places());
        if detail.is_wordy() {
            page.paragraph("   ", Tone::Plain, &finding.evidence.join(" "));
        }
        for (index, remedy) in finding.remedies.iter().take(if detail.is_wordy() { usize::MAX } else { 1 }).enumerate()
        {
            page.paragraph(if index == 0 { "   Try: " } else { "   Or:  " }, Tone::Accent, &remedy.action);
        }
    }
    page.paragraph("", Tone::Plain, diagnosis.allocator_remark.as_deref().unwrap_or_default());
}

/// Of the slowdown, for a cause that the debugger brought. Otherwise of the run.
fn share(finding: &Finding, comparison: Comparison) -> String {
    match (finding.added, comparison.added()) {
        (Some(own), Some(all)) if own > finding.seconds / 2.0 && all > own / 2.0 => {
            format!("{} of the slowdown", words::percent((own / all).min(1.0)))
        }
        _ => format!("{} of the run", words::percent(comparison.subject.share(finding.seconds))),
    }
}

fn draw_places(page: &mut Page, finding: &Finding, limit: usize) {
    let places: Vec<_> =
        finding.places.iter().take(limit).filter(|place| place.seconds >= SMALLEST_PLACE * finding.seconds).collect();
    let what = |place: &Place| place.kernel.clone().or(place.call.clone()).unwrap_or_default();
    let widest = places.iter().map(|place| what(place).width()).max().unwrap_or(0).min(page.columns / 2);
    for place in places {
        let share = format!("   {:>4.0}%  ", 100.0 * place.seconds / finding.seconds);
        let what = if widest > 0 { pad(&what(place), widest) + "  " } else { String::new() };
        page.line(&[
            (Tone::Plain, &share),
            (Tone::Plain, &what),
            (Tone::Plain, place.site.as_deref().unwrap_or_default()),
        ]);
    }
}
