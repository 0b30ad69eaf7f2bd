//! The numbered findings, each with its places, evidence and remedies.

use super::detail::DetailLevel;
use super::page::{TextPage, TextStyle, clip, clip_start, pad};
use crate::analysis::diagnose::{Diagnosis, Finding, Remedy};
use crate::report::evidence;
use crate::report::phrases::{self, PlaceLine};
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

/// Where a line is too long, the kernel's name is cut first and the function's next. The line stays.
fn draw_places(page: &mut TextPage, finding: &Finding, limit: usize) {
    const SHARE_WIDTH: usize = 10;
    const NARROWEST_NAME: usize = 12;
    let (places, room) = (phrases::places(finding, limit), page.columns - SHARE_WIDTH);
    let widest = |column: fn(&PlaceLine) -> String| places.iter().map(|place| column(place).width()).max().unwrap_or(0);
    let what_width =
        widest(|place| place.what()).min(room.saturating_sub(widest(|place| place.site()) + 2).max(room * 2 / 5));
    let site_width = if what_width > 0 { room - what_width - 2 } else { room };
    let fitted = |name: &str, rest: String, width: usize| {
        clip(name, width.saturating_sub(rest.width()).max(NARROWEST_NAME)) + &rest
    };
    for place in &places {
        let what = match (&place.inner, place.library_call) {
            (Some(inner), Some(library_call)) => fitted(inner, format!(" in {library_call}"), what_width),
            _ => place.what(),
        };
        let what = if what_width > 0 { pad(&what, what_width) + "  " } else { String::new() };
        let site = place.site.map(|site| match &site.source {
            Some(source) if source.to_string().width() + NARROWEST_NAME + " at ".len() > site_width => {
                clip_start(&source.to_string(), site_width)
            }
            Some(source) => fitted(&site.short_function(), format!(" at {source}"), site_width),
            None => site.to_string(),
        });
        page.line(&[(TextStyle::Plain, &format!("   {:>5}  {what}{}", place.share, site.unwrap_or_default()))]);
    }
}
