//! A run's costs from its start to its end, as stacked bars.

use crate::analysis::ledger::{Cost, RunLedger};
use crate::report::phrases::cost_label_under;
use crate::report::words;

/// A cost with a smaller share of a slice is not drawn, and one with a smaller share of the run is not in the legend.
const SMALLEST: f64 = 0.005;

pub struct TimelineChart {
    pub name: String,
    pub start: String,
    pub end: String,
    pub slices: Vec<TimelineBar>,
    /// The CSS class and the label of each cost.
    pub legend: Vec<(String, String)>,
}

pub struct TimelineBar {
    pub tip: String,
    /// The CSS class, the top and the height of each part of the bar. The chart is 100 units high.
    pub bars: Vec<(String, String, String)>,
}

fn style(cost: Cost) -> String {
    format!("{cost:?}").to_lowercase()
}

impl TimelineChart {
    pub fn of(name: &str, ledger: &RunLedger) -> Self {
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
            start: words::seconds(timeline.stretch.start),
            end: words::seconds(timeline.stretch.end),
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
