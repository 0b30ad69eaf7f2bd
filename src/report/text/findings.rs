//! The numbered findings, each with its places, evidence and remedies.

use super::Detail;
use super::page::{Page, Tone, pad};
use crate::compare::{Comparison, Start};
use crate::diagnose::{Finding, Place, Remedy, words};
use crate::ledger::Cost;
use crate::report::View;
use unicode_width::UnicodeWidthStr;

/// A place with less of its finding is left out.
const SMALLEST_PLACE: f64 = 0.03;

pub fn draw(page: &mut Page, view: &View, detail: Detail) {
    let diagnosis = &view.diagnosis;
    if !diagnosis.has_enough_samples && diagnosis.findings.is_empty() {
        page.paragraph("", Tone::Strong, "Too few samples to tell. Give the program more work, or raise --rate.");
    } else if diagnosis.findings.is_empty() {
        page.paragraph("", Tone::Strong, "Nothing stands out: no cause that dbgprof knows holds a tenth of the run.");
    }
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        let title = format!(
            "{} ({}, {}, {})",
            finding.summary,
            words::seconds(finding.seconds),
            share(finding, view.comparison()),
            finding.frequency
        );
        page.paragraph(&format!("{}. ", index + 1), Tone::Strong, &title);
        draw_places(page, finding, detail.places());
        if detail.is_wordy() {
            page.paragraph("   ", Tone::Plain, &finding.evidence.join(" "));
        }
        let is_shown = |(index, remedy): &(usize, &Remedy)| detail.is_wordy() || *index == 0 || remedy.result.is_some();
        for (index, remedy) in finding.remedies.iter().enumerate().filter(is_shown) {
            let result = remedy.result.as_ref().map(|result| format!(" — measured: {result}")).unwrap_or_default();
            page.paragraph(
                if index == 0 { "   Try: " } else { "   Or:  " },
                Tone::Accent,
                &format!("{}{result}", remedy.action),
            );
        }
    }
    page.paragraph("", Tone::Plain, diagnosis.allocator_doubt.as_deref().unwrap_or_default());
    if !diagnosis.ruled_out.is_empty() {
        let subject = view.comparison().subject;
        let lead = if subject.watched() < 0.95 * subject.active() { "Ruled out while sampled:" } else { "Ruled out:" };
        let suspects: Vec<_> = diagnosis.ruled_out.iter().map(|suspect| &*suspect.summary).collect();
        page.paragraph("", Tone::Plain, &format!("{lead} {}.", suspects.join(", ")));
    }
}

/// Of the slowdown, for a cause that the debugger brought. Otherwise of the run.
fn share(finding: &Finding, comparison: Comparison) -> String {
    let subject = comparison.subject;
    if finding.start == Start::Counted {
        return format!(
            "{} of the run with its start",
            words::percent(finding.seconds / (subject.active() + subject.cost(Cost::Startup)))
        );
    }
    match (finding.added, comparison.added(|_| true)) {
        (Some(own), Some(all)) if own > finding.seconds / 2.0 && all > 0.8 * own && all > 0.15 * subject.active() => {
            format!("{} of the slowdown", words::percent((own / all).min(1.0)))
        }
        _ => format!("{} of the run", words::percent(subject.share(finding.seconds))),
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
