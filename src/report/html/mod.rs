//! The report as one HTML page that needs no network. Only the flame graph needs JavaScript.

mod flame_data;
mod script;
mod timeline;

use super::call_tree::CallTree;
use super::environment::{command_line, versions};
use super::escape::code_pieces;
use super::headline::{headline, whole_run};
use super::rows::SecondsTable;
use super::{diff, driver_frames, environment, environment_diff, evidence, job, notes, phrases};
use crate::analysis::Analysis;
use crate::analysis::compare::FunctionMatcher;
use crate::analysis::diff::RecordingDiff;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::over_time::RunOverTime;
use crate::text::{printable, printable_lines};
use anyhow::Result;
use askama::Template;
use flame_data::{EmbeddedFlameData, FlameGraphData};
use timeline::TimelineChart;

const THREAD_LIMIT: usize = 24;

/// A piece of a sentence.
enum ProsePiece {
    Words(String),
    /// A name between backticks.
    Code(String),
    /// Anything else between backticks. It gets a button that copies it.
    Command(String),
}

type TextWithCodeSpans = Vec<ProsePiece>;

fn prose(sentence: &str) -> TextWithCodeSpans {
    let piece = |(is_code, text): (bool, String)| match is_code {
        false => ProsePiece::Words(text),
        true if text.chars().all(|c| c.is_alphanumeric() || c == '_') => ProsePiece::Code(text),
        true => ProsePiece::Command(text),
    };
    code_pieces(sentence).into_iter().map(piece).collect()
}

#[derive(Template, Default)]
#[template(path = "report/html/page.html")]
struct HtmlPage {
    headline: String,
    whole_run: Option<String>,
    /// The name and the value of each fact that stands under the headline.
    facts: Vec<(String, ProsePiece)>,
    notes: Vec<TextWithCodeSpans>,
    findings_heading: Option<String>,
    findings: Vec<FindingCard>,
    remarks: Vec<String>,
    /// The id and the text of each.
    text_tables: Vec<(&'static str, String)>,
    tables: Vec<SecondsTable>,
    flame: EmbeddedFlameData,
    timelines: Vec<TimelineChart>,
    backend_label: &'static str,
    environment_title: &'static str,
    /// The title and the text of each listing. The first is shown open.
    listings: Vec<(String, String)>,
    footer: String,
    script: String,
}

struct FindingCard {
    summary: String,
    size: String,
    places: Vec<PlaceTableRow>,
    evidence: TextWithCodeSpans,
    remedies: Vec<TextWithCodeSpans>,
    has_frames: bool,
}

struct PlaceTableRow {
    /// The whole row as text, for the search.
    line: String,
    share: String,
    what: String,
    function: String,
    /// The file and the line.
    source: String,
    full_kernel_names: Vec<String>,
}

/// `first` is the run that the flame graph shows first.
pub fn html(analysis: &Analysis, first: &RunLedger) -> Result<String> {
    let (comparison, subject) = (analysis.comparison(), analysis.subject());
    let mut graph = FlameGraphData::new(CallTree::new(FunctionMatcher::default()));
    // A filter can leave nothing of the run alone.
    let native = comparison.native.filter(|native| !native.entries.is_empty());
    let mut runs: Vec<_> = native.map(|native| ("Alone", native)).into_iter().collect();
    let ids = analysis.run_names();
    match analysis.job.as_ref().map(|job| &job.ranks) {
        Some(ranks) => {
            let shown = [ranks.typical].into_iter().chain(ranks.outlier());
            runs.extend(shown.map(|run| (&*ids[run.index()], &analysis.ledgers()[run.index()])));
        }
        None => runs.push((if subject.is_debugged { "Debugged" } else { "Run" }, subject)),
    }
    let explained = runs.len() - 1;
    if runs.iter().all(|(_, shown)| shown.id != first.id) {
        runs.push((&ids[first.id.index()], first));
    }
    let timelines =
        runs.iter().enumerate().map(|(number, &(name, ledger))| add_run(&mut graph, name, number, analysis, ledger));
    let mut timelines: Vec<_> = timelines.collect();
    timelines.reverse();
    graph.first = runs.iter().position(|(_, shown)| shown.id == first.id).unwrap_or(0);
    graph.explained = explained;
    graph.scale = native
        .and(comparison.baseline)
        .map(|baseline| baseline.scale)
        .or(analysis.job.as_ref().and_then(|job| job.ranks.outlier().map(|_| 1.0)));

    let cards = analysis.diagnosis.findings.iter().map(|finding| FindingCard {
        summary: printable(&finding.summary),
        size: phrases::size(finding),
        places: phrases::places(finding, 8)
            .iter()
            .map(|place| PlaceTableRow {
                line: printable(&format!("{} {} {}", place.share, place.what(), place.site())),
                share: place.share.clone(),
                what: printable(&place.what()),
                function: place.site.map(|site| printable(&site.short_function())).unwrap_or_default(),
                source: place
                    .site
                    .and_then(|site| Some(printable(&site.source.as_ref()?.to_string())))
                    .unwrap_or_default(),
                full_kernel_names: place.full_kernel_names.iter().copied().map(printable).collect(),
            })
            .collect(),
        evidence: prose(&evidence::sentences(finding).join(" ")),
        remedies: finding.remedies.iter().map(|remedy| prose(&phrases::remedy(remedy))).collect(),
        has_frames: graph.add_finding(finding, &analysis.stacks),
    });
    let findings = cards.collect();
    let listings = environment(analysis.recording(), subject).into_iter().map(|section| (section.title, section.text));
    let listings = listings.chain(driver_frames(analysis, 40, 3).map(|frames| ("Hot driver frames", frames)));
    let of_job = analysis
        .job
        .iter()
        .flat_map(|job| job::reason(job, analysis.subject().debugger).into_iter().chain([headline(analysis)]));
    let ledger = (subject.samples > 0).then(|| SecondsTable::of_ledger(subject, comparison.baseline, 12));
    let page = HtmlPage {
        headline: printable(&analysis.job.as_ref().map_or_else(|| headline(analysis), job::verdict)),
        notes: of_job
            .chain(analysis.notes.iter().map(|note| notes::sentence(note, analysis)))
            .map(|note| prose(&note))
            .collect(),
        whole_run: whole_run(analysis),
        facts: facts("", analysis, subject),
        findings_heading: phrases::added_heading(&analysis.diagnosis),
        findings,
        remarks: phrases::without_findings(&analysis.diagnosis)
            .map(String::from)
            .into_iter()
            .chain(phrases::rest_of_added_time(&analysis.diagnosis))
            .chain(phrases::ruled_out_sentences(&analysis.diagnosis))
            .collect(),
        text_tables: super::text::tables(analysis),
        tables: analysis.job.iter().map(|job| job::table(job, 32)).chain(ledger).collect(),
        flame: graph.embed()?,
        timelines,
        backend_label: phrases::cost_label_under(Cost::Backend, subject.debugger),
        environment_title: "Environment",
        listings: listings.map(|(title, text)| (title.into(), printable_lines(&text))).collect(),
        footer: phrases::counts(subject),
        script: script::script(),
    };
    Ok(page.render()?)
}

fn add_run<'r>(
    graph: &mut FlameGraphData<'r>,
    name: &str,
    number: usize,
    analysis: &Analysis<'r>,
    ledger: &RunLedger,
) -> TimelineChart {
    let run = RunOverTime::of(analysis, ledger.id, THREAD_LIMIT);
    graph.add_run(name, ledger, &run, &analysis.stacks);
    TimelineChart::of(name, number, ledger, &run)
}

/// `side` is put after each name.
fn facts(side: &str, analysis: &Analysis, ledger: &RunLedger) -> Vec<(String, ProsePiece)> {
    let command = ProsePiece::Command(printable(&command_line(&ledger.run.start.command)));
    let versions =
        versions(analysis.recording(), ledger).into_iter().map(|(name, version)| format!("{name} {version}"));
    let versions = ProsePiece::Words(printable(&versions.collect::<Vec<_>>().join(" · ")));
    let has_text = |(_, value): &(String, ProsePiece)| !matches!(value, ProsePiece::Words(text) if text.is_empty());
    [(format!("Command{side}"), command), (format!("Versions{side}"), versions)].into_iter().filter(has_text).collect()
}

pub fn diff_html(diff: &RecordingDiff) -> Result<String> {
    let (mut graph, sides) =
        (FlameGraphData::new(CallTree::new(diff.function_matcher())), [("Before", diff.before), ("After", diff.after)]);
    let timelines = sides
        .iter()
        .enumerate()
        .map(|(number, (name, side))| add_run(&mut graph, name, number, side.analysis, side.ledger));
    let timelines = timelines.collect();
    let facts = sides.iter().zip(&diff.files.names).flat_map(|((name, side), file)| {
        let suffix = format!(" {}", name.to_lowercase());
        [(name.to_string(), ProsePiece::Code(printable(file)))].into_iter().chain(facts(
            &suffix,
            side.analysis,
            side.ledger,
        ))
    });
    // The page's list of runs has the difference as its last entry, and that is shown first.
    (graph.first, graph.scale) = (sides.len(), Some(diff.scale));
    let mut tables = diff::tables(diff, 25);
    tables.iter_mut().flat_map(|table| &mut table.rows).for_each(|row| row.label = printable(&row.label));
    let changes = environment_diff::environment_changes(diff);
    let environment_title = environment_diff::title(&changes);
    let changes: Vec<_> = changes.iter().map(|change| printable(&change.to_string())).collect();
    let wholes = sides.iter().map(|(name, side)| {
        let sections = environment(side.analysis.recording(), side.ledger);
        let sections: Vec<_> =
            sections.iter().map(|section| format!("# {}\n{}", section.title, section.text)).collect();
        (name.to_string(), printable_lines(&sections.join("\n\n")))
    });
    let page = HtmlPage {
        headline: printable(&diff::headline(diff)),
        facts: facts.collect(),
        notes: diff::notes(diff).iter().map(|note| prose(note)).collect(),
        script: script::script(),
        tables,
        flame: graph.embed()?,
        timelines,
        backend_label: phrases::cost_label_under(Cost::Backend, diff.after.ledger.debugger),
        environment_title,
        listings: (!changes.is_empty())
            .then(|| ("Changes".into(), changes.join("\n")))
            .into_iter()
            .chain(wholes)
            .collect(),
        ..HtmlPage::default()
    };
    Ok(page.render()?)
}
