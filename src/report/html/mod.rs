//! The report as one HTML page that needs no network. Only the flame graph needs JavaScript.

mod findings;
mod flame_data;
mod prose;
mod script;
mod timeline;

use super::call_tree::CallTree;
use super::environment::{command_line, versions};
use super::rows::SecondsTable;
use super::summary::Summary;
use super::text::{CommandRowText, command_rows, gpu_table};
use super::{diff, driver_frames, environment, environment_diff, job, phrases};
use crate::analysis::Analysis;
use crate::analysis::compare::FunctionMatcher;
use crate::analysis::diff::RecordingDiff;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::over_time::RunOverTime;
use crate::text::{printable, printable_lines};
use anyhow::Result;
use askama::Template;
use findings::PageBlock;
use flame_data::{EmbeddedFlameData, FlameGraphData};
use prose::{ProsePiece, TextWithCodeSpans, prose};
use timeline::TimelineChart;

const THREAD_LIMIT: usize = 24;
const COMMAND_LIMIT: usize = 12;

#[derive(Template, Default)]
#[template(path = "report/html/page.html")]
struct HtmlPage {
    headline: String,
    whole_run: Option<String>,
    /// The name and the value of each fact that stands under the headline.
    facts: Vec<(String, ProsePiece)>,
    notes: Vec<TextWithCodeSpans>,
    blocks: Vec<PageBlock>,
    commands: Vec<CommandRowText>,
    gpu_table: Option<String>,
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

/// `first` is the run that the flame graph shows first.
pub fn html(analysis: &Analysis, first: &RunLedger) -> Result<String> {
    let summary = Summary::of(analysis, first);
    let (mut graph, timelines) = graph_of_runs(analysis, first);
    let blocks = findings::blocks(&summary, analysis, &mut graph);
    let listings = summary.environment.iter().map(|section| (section.title, section.text.clone()));
    let listings = listings.chain(driver_frames(analysis, 40, 3).map(|frames| ("Hot driver frames", frames)));
    let of_job = summary.job.iter().flat_map(|job| job.reason.iter().chain([&summary.headline]));
    let notes = of_job.chain(summary.notes.iter().map(|note| &note.summary));
    let ranks = summary.job.as_ref().map(|job| job::table(job.ranks, 32));
    let page = HtmlPage {
        headline: printable(summary.job.as_ref().map_or(&summary.headline, |job| &job.verdict)),
        notes: notes.map(|note| prose(note)).collect(),
        facts: facts("", analysis, analysis.subject()),
        blocks,
        commands: command_rows(&summary.commands, COMMAND_LIMIT),
        gpu_table: gpu_table(&summary),
        flame: graph.embed()?,
        timelines,
        backend_label: phrases::cost_label_under(Cost::Backend, analysis.subject().debugger),
        environment_title: "Environment",
        listings: listings.map(|(title, text)| (title.into(), printable_lines(&text))).collect(),
        script: script::script(),
        whole_run: summary.whole_run,
        tables: ranks.into_iter().chain(summary.ledger).collect(),
        footer: summary.sample_counts,
    };
    Ok(page.render()?)
}

/// The timelines have the explained run at the top.
fn graph_of_runs<'r>(analysis: &Analysis<'r>, first: &RunLedger) -> (FlameGraphData<'r>, Vec<TimelineChart>) {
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
    graph.explained = runs.len() - 1;
    if runs.iter().all(|(_, shown)| shown.id != first.id) {
        runs.push((&ids[first.id.index()], first));
    }
    let timelines =
        runs.iter().enumerate().map(|(number, &(name, ledger))| add_run(&mut graph, name, number, analysis, ledger));
    let mut timelines: Vec<_> = timelines.collect();
    timelines.reverse();
    graph.first = runs.iter().position(|(_, shown)| shown.id == first.id).unwrap_or(0);
    graph.scale = native
        .and(comparison.baseline)
        .map(|baseline| baseline.scale)
        .or(analysis.job.as_ref().and_then(|job| job.ranks.outlier().map(|_| 1.0)));
    (graph, timelines)
}

fn add_run<'r>(
    graph: &mut FlameGraphData<'r>,
    name: &str,
    number: usize,
    analysis: &Analysis<'r>,
    ledger: &RunLedger,
) -> TimelineChart {
    let run = RunOverTime::of(analysis, ledger.id, THREAD_LIMIT);
    graph.add_run(name, ledger, &run, analysis);
    TimelineChart::of(name, number, ledger, &run)
}

/// `side` is put after each name.
fn facts(side: &str, analysis: &Analysis, ledger: &RunLedger) -> Vec<(String, ProsePiece)> {
    let versions =
        versions(analysis.recording(), ledger).into_iter().map(|(name, version)| format!("{name} {version}"));
    let facts =
        [("Command", command_line(&ledger.run.start.command)), ("Versions", versions.collect::<Vec<_>>().join(", "))];
    let known = facts.into_iter().filter(|(_, text)| !text.is_empty());
    known.map(|(name, text)| (format!("{name}{side}"), ProsePiece::Copyable(printable(&text)))).collect()
}

pub fn diff_html(diff: &RecordingDiff) -> Result<String> {
    let mut graph = FlameGraphData::new(CallTree::new(diff.function_matcher()));
    let sides = [("Before", diff.before), ("After", diff.after)];
    let mut timelines = Vec::new();
    for (number, (name, side)) in sides.iter().enumerate() {
        let name = format!("{name} ({})", printable(side.ledger.title()));
        timelines.push(add_run(&mut graph, &name, number, side.analysis, side.ledger));
    }
    TimelineChart::give_one_scale(&mut timelines);
    graph.has_one_scale = true;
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
