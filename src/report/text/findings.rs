//! The numbered findings, each with its places, evidence and remedies.

use super::detail::SummaryShorteningLevel;
use super::page::{TextPage, TextStyle, clip, clip_start, pad};
use super::table::bar;
use crate::analysis::diagnose::{Diagnosis, Finding, FindingShare, Remedy};
use crate::report::phrases::{self, FindingPlaceText};
use crate::report::{evidence, words};
use unicode_width::UnicodeWidthStr;

pub fn draw(page: &mut TextPage, diagnosis: &Diagnosis, detail: SummaryShorteningLevel) {
    page.paragraph("", TextStyle::Strong, phrases::without_findings(diagnosis).unwrap_or_default());
    let (mut heading, mut rest) = (phrases::added_heading(diagnosis), phrases::rest_of_added_time(diagnosis));
    for (index, finding) in diagnosis.findings.iter().enumerate() {
        // The largest finding can be no part of the added time, and then stands above its heading.
        let is_also_alone = finding.share == FindingShare::AlsoAlone;
        let leads = index == 0 && is_also_alone && finding.leads_if_largest();
        if !leads {
            page.paragraph("", TextStyle::Strong, &heading.take().unwrap_or_default());
        }
        if is_also_alone && !leads {
            page.paragraph("", TextStyle::Plain, &rest.take().unwrap_or_default());
        }
        draw_title(page, index + 1, finding);
        draw_places(page, finding, detail.places());
        if detail.is_wordy() {
            page.paragraph("   ", TextStyle::Plain, &evidence::sentences(finding).join(" "));
        }
        let is_shown = |(index, remedy): &(usize, &Remedy)| {
            detail.is_wordy() || *index == 0 || remedy.trial.is_some() || remedy.is_reach_command
        };
        for (index, remedy) in finding.remedies.iter().enumerate().filter(is_shown) {
            page.paragraph(
                if index == 0 { "   Try: " } else { "   Or:  " },
                TextStyle::Accent,
                &phrases::remedy(remedy),
            );
        }
    }
    page.paragraph("", TextStyle::Strong, &heading.unwrap_or_default());
    page.paragraph("", TextStyle::Plain, &rest.unwrap_or_default());
    phrases::ruled_out_sentences(diagnosis).for_each(|sentence| page.paragraph("", TextStyle::Plain, &sentence));
}

/// A share of the added time stands in columns at the right, with a bar, if the title leaves room for that.
fn draw_title(page: &mut TextPage, number: usize, finding: &Finding) {
    const BAR_WIDTH: usize = 10;
    const FIGURES_WIDTH: usize = 16;
    let (lead, title_width) = (format!("{number}. "), page.columns - FIGURES_WIDTH - BAR_WIDTH);
    match finding.share {
        FindingShare::AddedTime(share) if lead.len() + finding.summary.width() <= title_width => {
            let figures =
                format!(" {:>8} {:>4}  ", words::seconds(phrases::shown_seconds(finding)), words::percent(share));
            let title = pad(&(lead + &finding.summary), title_width) + &figures;
            page.line(&[(TextStyle::Strong, &title), (TextStyle::Accent, &bar(share * BAR_WIDTH as f64))]);
            page.paragraph("     ", TextStyle::Plain, &phrases::events(finding).unwrap_or_default());
        }
        _ => page.paragraph(&lead, TextStyle::Strong, &format!("{} ({})", finding.summary, phrases::size(finding))),
    }
}

/// Where a line is too long, the kernel's name is cut first and the function's next. The line stays.
fn draw_places(page: &mut TextPage, finding: &Finding, limit: usize) {
    const SHARE_WIDTH: usize = 10;
    const NARROWEST_NAME: usize = 12;
    let (places, room) = (phrases::places(finding, limit), page.columns - SHARE_WIDTH);
    let widest =
        |column: fn(&FindingPlaceText) -> String| places.iter().map(|place| column(place).width()).max().unwrap_or(0);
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
