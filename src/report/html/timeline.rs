//! A run's costs from its start to its end, as stacked bars, with its phases and the debugger's commands.

use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::over_time::RunOverTime;
use crate::report::phrases::cost_label_under;
use crate::report::words;
use crate::text::printable;
use std::ops::Range;

/// A cost with a smaller share of a slice is not drawn, and one with a smaller share of the run is not in the legend.
const SMALLEST: f64 = 0.005;

pub struct TimelineChart {
    pub name: String,
    /// The run's number in the data of the flame graph.
    pub run: usize,
    /// The time that it covers, in seconds from the start of the run.
    stretch: Range<f64>,
    /// Its share of the page's width.
    pub width: f64,
    /// The marks of the time axis.
    pub axis: Vec<TimelineSpan>,
    /// Each band has a title, and is left out if it is empty.
    pub bands: Vec<(&'static str, Vec<TimelineSpan>)>,
    pub slices: Vec<TimelineBar>,
    /// The CSS class and the label of each cost.
    pub legend: Vec<(String, String)>,
}

pub struct TimelineBar {
    pub tip: String,
    /// The CSS class, the top and the height of each part of the bar. The chart is 100 units high.
    pub bars: Vec<(String, String, String)>,
}

pub struct TimelineSpan {
    pub label: String,
    pub tip: String,
    /// Percentages of the chart's width.
    pub left: String,
    pub width: String,
}

impl TimelineSpan {
    /// `None` if it lies outside the chart.
    fn of(label: &str, span: &Range<f64>, chart: &Range<f64>) -> Option<Self> {
        let (start, end) = (span.start.max(chart.start), span.end.min(chart.end));
        let share = |seconds: f64| format!("{:.2}", 100.0 * seconds / (chart.end - chart.start));
        let label = printable(label);
        let tip = format!("{label}: {}, from {:.2} s", words::seconds(span.end - span.start), span.start);
        (end > start).then(|| Self { label, tip, left: share(start - chart.start), width: share(end - start) })
    }
}

/// At most seven marks, at multiples of 1, 2 or 5 times a power of ten.
/// `page_seconds` is the time that the page's whole width stands for.
fn axis(chart: &Range<f64>, page_seconds: f64) -> Vec<TimelineSpan> {
    const MOST_STEPS: f64 = 7.0;
    let length = page_seconds.max(1e-3);
    let power = 10f64.powf((length / MOST_STEPS).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|step| length / step <= MOST_STEPS)
        .unwrap_or(10.0 * power);
    let digits = (-step.log10().floor()).max(0.0) as usize;
    let marks = (0..=MOST_STEPS as u32).map(|index| ((chart.start / step).ceil() + f64::from(index)) * step);
    marks.filter_map(|at| TimelineSpan::of(&format!("{at:.digits$} s"), &(at..at + step), chart)).collect()
}

fn bands(run: &RunOverTime) -> Vec<(&'static str, Vec<TimelineSpan>)> {
    const COMMAND_LIMIT: usize = 200;
    let chart = &run.timeline.stretch;
    let phases = run
        .steady_phase
        .iter()
        .flat_map(|steady| [("start", 0.0..steady.start), ("loop", steady.clone()), ("end", steady.end..chart.end)]);
    let mut commands: Vec<_> = run.commands.iter().collect();
    commands.sort_by(|(a, _), (b, _)| (b.end - b.start).total_cmp(&(a.end - a.start)));
    let commands = commands.into_iter().filter_map(|(span, command)| TimelineSpan::of(&command.text, span, chart));
    let bands = [
        ("Phases", phases.filter_map(|(name, span)| TimelineSpan::of(name, &span, chart)).collect::<Vec<_>>()),
        ("Commands", commands.take(COMMAND_LIMIT).collect()),
    ];
    bands.into_iter().filter(|(_, spans)| !spans.is_empty()).collect()
}

fn style(cost: Cost) -> String {
    format!("{cost:?}").to_lowercase()
}

impl TimelineChart {
    /// Makes a second as wide in each chart as in the longest.
    pub fn give_one_scale(charts: &mut [Self]) {
        let length = |chart: &Self| chart.stretch.end - chart.stretch.start;
        let longest = charts.iter().map(length).fold(f64::MIN_POSITIVE, f64::max);
        for chart in charts {
            chart.width = length(chart) / longest;
            chart.axis = axis(&chart.stretch, longest);
        }
    }

    pub fn of(name: &str, number: usize, ledger: &RunLedger, run: &RunOverTime) -> Self {
        let (timeline, length) = (&ledger.timeline, ledger.timeline.slice_length());
        let slice = |(index, costs): (usize, &[f64; Cost::ALL.len()])| {
            let shares = Cost::ALL.into_iter().zip(costs).rev().map(|(cost, seconds)| (cost, seconds / length));
            let (mut top, mut bars, mut tip) =
                (100.0, Vec::new(), format!("{:.2} s", timeline.stretch.start + index as f64 * length));
            for (cost, share) in shares.filter(|&(_, share)| share >= SMALLEST) {
                top -= 100.0 * share;
                bars.push((style(cost), format!("{top:.1}"), format!("{:.1}", 100.0 * share)));
                tip += &format!("\n{} {}", words::percent(share), cost_label_under(cost, ledger.debugger));
            }
            TimelineBar { tip, bars }
        };
        let costs = Cost::ALL.into_iter().filter(|&cost| ledger.cost(cost) > SMALLEST * ledger.seconds(|_| true));
        Self {
            name: name.into(),
            run: number,
            stretch: timeline.stretch.clone(),
            width: 1.0,
            axis: axis(&timeline.stretch, timeline.stretch.end - timeline.stretch.start),
            bands: bands(run),
            slices: timeline.slices.iter().enumerate().map(slice).collect(),
            legend: costs
                .map(|cost| {
                    (
                        style(cost),
                        format!("{} {}", cost_label_under(cost, ledger.debugger), words::seconds(ledger.cost(cost))),
                    )
                })
                .collect(),
        }
    }
}
