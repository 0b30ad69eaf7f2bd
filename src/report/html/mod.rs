//! One page that needs no network. All but the flame graph is plain HTML, and is there without a script too.

mod flame_data;
mod timeline;

use super::call_tree::CallTree;
use super::escape::{code_pieces, printable, printable_lines};
use super::rows::SecondsTable;
use super::{Diff, View, driver_frames, environment, phrases};
use crate::analysis::compare::FunctionMatcher;
use crate::analysis::ledger::RunLedger;
use anyhow::Result;
use askama::Template;
use flame_data::{EmbeddedFlameData, FlameGraphData};
use timeline::TimelineChart;

/// A sentence in pieces, each with whether it is code.
type ProsePieces = Vec<(bool, String)>;

#[derive(Template, Default)]
#[template(path = "report/html/page.html")]
struct HtmlPage {
    headline: String,
    notes: Vec<String>,
    findings: Vec<FindingCard>,
    remarks: Vec<String>,
    tables: Vec<SecondsTable>,
    flame: EmbeddedFlameData,
    timelines: Vec<TimelineChart>,
    environment_title: &'static str,
    /// The first is open.
    listings: Vec<(String, String)>,
    footer: String,
}

struct FindingCard {
    summary: String,
    size: String,
    /// Share, kernel or call, and site.
    places: Vec<[String; 3]>,
    evidence: ProsePieces,
    remedies: Vec<ProsePieces>,
    has_frames: bool,
}

/// `first` is the run that the flame graph shows first.
pub fn html(view: &View, first: &RunLedger) -> Result<String> {
    let (comparison, subject) = (view.comparison(), view.comparison().subject);
    let mut graph = FlameGraphData::new(CallTree::new(FunctionMatcher::default()));
    let mut runs: Vec<_> = comparison.native.map(|native| ("Alone", native)).into_iter().collect();
    let ids = view.ids();
    match view.job.as_ref().map(|job| &job.ranks) {
        Some(ranks) => {
            let shown = [ranks.typical].into_iter().chain(ranks.outlier());
            runs.extend(shown.map(|index| (&*ids[index], &view.profiles()[index])));
        }
        None => runs.push((if subject.is_debugged { "Debugged" } else { "Run" }, subject)),
    }
    let explained = runs.len() - 1;
    let other = view.profiles().iter().zip(&ids).find(|(profile, _)| std::ptr::eq(*profile, first));
    let other = other.filter(|_| runs.iter().all(|(_, shown)| !std::ptr::eq(*shown, first)));
    runs.extend(other.map(|(profile, id)| (&**id, profile)));
    for &(name, profile) in &runs {
        graph.add_run(name, view, profile);
    }
    graph.first = runs.iter().position(|(_, shown)| std::ptr::eq(*shown, first)).unwrap_or(0);
    graph.explained = explained;
    graph.scale = comparison
        .baseline
        .map(|baseline| baseline.scale)
        .or(view.job.as_ref().and_then(|job| job.outlier().map(|_| 1.0)));

    let cards = view.diagnosis.findings.iter().map(|finding| FindingCard {
        summary: printable(&finding.summary),
        size: phrases::size(finding, comparison),
        places: phrases::places(finding, 8)
            .iter()
            .map(|place| [&place.share, place.what, place.site].map(printable))
            .collect(),
        evidence: code_pieces(&finding.evidence.join(" ")),
        remedies: finding.remedies.iter().map(|remedy| code_pieces(&phrases::remedy(remedy))).collect(),
        has_frames: graph.add_finding(finding, &view.readings),
    });
    let findings = cards.collect();
    let listings =
        environment(view.readings.recording, subject).into_iter().map(|section| (section.title, section.text));
    let listings = listings.chain(driver_frames(view, 40, 3).map(|frames| ("Hot driver frames", frames)));
    let of_job = view.job.iter().flat_map(|job| job.reason.iter().chain([&view.headline]));
    let ledger = (subject.samples > 0).then(|| SecondsTable::of_ledger(subject, comparison.baseline, 12));
    let page = HtmlPage {
        headline: printable(view.job.as_ref().map_or(&view.headline, |job| &job.verdict)),
        notes: of_job.chain(view.notes.iter().map(|note| &note.summary)).map(|note| printable(note)).collect(),
        findings,
        remarks: phrases::without_findings(view).map(String::from).into_iter().chain(phrases::suspects(view)).collect(),
        tables: view.job.iter().map(|job| job.table(32)).chain(ledger).collect(),
        flame: graph.embed()?,
        timelines: runs.iter().rev().map(|&(name, profile)| TimelineChart::of(name, profile)).collect(),
        environment_title: "Environment",
        listings: listings.map(|(title, text)| (title.into(), printable_lines(&text))).collect(),
        footer: phrases::counts(subject),
    };
    Ok(page.render()?)
}

pub fn diff_html(diff: &Diff) -> Result<String> {
    let (mut graph, sides) =
        (FlameGraphData::new(CallTree::new(diff.alignment())), [("Before", diff.before), ("After", diff.after)]);
    sides.iter().for_each(|(name, side)| graph.add_run(name, side.view, side.profile));
    // The difference comes after the runs.
    (graph.first, graph.scale) = (sides.len(), Some(diff.scale));
    let mut tables = diff.tables(25);
    tables.iter_mut().flat_map(|table| &mut table.rows).for_each(|row| row.label = printable(&row.label));
    let changes: Vec<_> = diff.environment.iter().map(|change| printable(&change.to_string())).collect();
    let wholes = sides.iter().map(|(name, side)| {
        let sections = environment(side.view.readings.recording, side.profile);
        let sections: Vec<_> =
            sections.iter().map(|section| format!("# {}\n{}", section.title, section.text)).collect();
        (name.to_string(), printable_lines(&sections.join("\n\n")))
    });
    let page = HtmlPage {
        headline: printable(&diff.headline),
        notes: diff.notes.clone(),
        tables,
        flame: graph.embed()?,
        timelines: sides.iter().map(|(name, side)| TimelineChart::of(name, side.profile)).collect(),
        environment_title: diff.environment_title(),
        listings: (!changes.is_empty())
            .then(|| ("Changes".into(), changes.join("\n")))
            .into_iter()
            .chain(wholes)
            .collect(),
        ..HtmlPage::default()
    };
    Ok(page.render()?)
}
