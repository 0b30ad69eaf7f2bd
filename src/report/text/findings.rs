//! The numbered findings, each with its places, evidence and remedies.

use super::detail::DetailLevel;
use super::page::{TextPage, TextStyle, pad};
use crate::analysis::diagnose::{Diagnosis, Finding, Remedy};
use crate::report::{evidence, phrases};
use unicode_width::UnicodeWidthStr;

pub fn draw(page: &mut TextPage, diagnosis: &Diagnosis, detail: DetailLevel) {
    page.paragraph("", TextStyle::Strong, phrases::without_findings(diagnosis).unwrap_or_default());
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        let title = format!("{} ({})", finding.summary, phrases::size(finding));
        page.paragraph(&format!("{}. ", index + 1), TextStyle::Strong, &title);
        draw_places(page, finding, detail.places());
        if detail.is_wordy() {
            page.paragraph("   ", TextStyle::Plain, &evidence::sentences(finding).join(" "));
        }
        let is_shown = |(index, remedy): &(usize, &Remedy)| detail.is_wordy() || *index == 0 || remedy.trial.is_some();
        for (index, remedy) in finding.remedies.iter().enumerate().filter(is_shown) {
            page.paragraph(
                if index == 0 { "   Try: " } else { "   Or:  " },
                TextStyle::Accent,
                &phrases::remedy(remedy),
            );
        }
    }
    phrases::ruled_out_sentences(diagnosis).for_each(|sentence| page.paragraph("", TextStyle::Plain, &sentence));
}

fn draw_places(page: &mut TextPage, finding: &Finding, limit: usize) {
    let places = phrases::places(finding, limit);
    let widest = places.iter().map(|place| place.what.width()).max().unwrap_or(0).min(page.columns / 2);
    for place in places {
        let what = if widest > 0 { pad(place.what, widest) + "  " } else { String::new() };
        page.line(&[(TextStyle::Plain, &format!("   {:>5}  {what}{}", place.share, place.site))]);
    }
}
