//! What held the program, from the start of a run to its end, as stacked bars.

use crate::analysis::diagnose::words;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::report::phrases::cost_label;

/// A cost with less of a slice, or of the run, is not drawn or not named.
const SMALLEST: f64 = 0.005;

pub struct TimelineChart {
    pub name: String,
    pub start: String,
    pub end: String,
    pub slices: Vec<TimelineBar>,
    /// The style and the words of each cost.
    pub legend: Vec<(String, String)>,
}

pub struct TimelineBar {
    pub tip: String,
    /// Style, top and height. The chart is 100 high.
    pub bars: Vec<(String, String, String)>,
}

fn style(cost: Cost) -> String {
    format!("{cost:?}").to_lowercase()
}

impl TimelineChart {
    pub fn of(name: &str, profile: &RunLedger) -> Self {
        let (timeline, length) = (&profile.timeline, profile.timeline.slice_length());
        let slice = |(index, costs): (usize, &[f64; Cost::ALL.len()])| {
            let shares = Cost::ALL.into_iter().zip(costs).rev().map(|(cost, seconds)| (cost, seconds / length));
            let (mut top, mut bars, mut tip) =
                (100.0, Vec::new(), format!("{:.2} s", timeline.stretch.start + index as f64 * length));
            for (cost, share) in shares.filter(|&(_, share)| share >= SMALLEST) {
                top -= 100.0 * share;
                bars.push((style(cost), format!("{top:.1}"), format!("{:.1}", 100.0 * share)));
                tip += &format!("\n{} {}", words::percent(share), cost_label(cost));
            }
            TimelineBar { tip, bars }
        };
        let costs = Cost::ALL.into_iter().filter(|&cost| profile.cost(cost) > SMALLEST * profile.seconds(|_| true));
        Self {
            name: name.into(),
            start: words::seconds(timeline.stretch.start),
            end: words::seconds(timeline.stretch.end),
            slices: timeline.slices.iter().enumerate().map(slice).collect(),
            legend: costs
                .map(|cost| (style(cost), format!("{} {}", cost_label(cost), words::seconds(profile.cost(cost)))))
                .collect(),
        }
    }
}
