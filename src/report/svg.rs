//! A flame graph as a picture. It has no script, so that a forum shows it as it is.

use super::call_tree::{CallTree, FrameColourCategory};
use super::escape::shortened;
use super::headline::headline;
use super::words;
use crate::analysis::Analysis;
use crate::analysis::compare::FunctionMatcher;
use crate::analysis::ledger::RunLedger;
use crate::text::printable;
use askama::Template;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const ROW_HEIGHT: usize = 17;
const HEADER_HEIGHT: usize = 52;
const CHARACTER_WIDTH: f64 = 7.3;
const NARROWEST_FRAME: f64 = 0.5;
const LONGEST_TIP: usize = 400;
const DEPTH_LIMIT: usize = 300;

#[derive(Template)]
#[template(path = "report/flame.svg")]
struct FlameSvg {
    height: usize,
    headline: String,
    caption: String,
    frames: Vec<FrameRectangle>,
}

struct FrameRectangle {
    x: f64,
    y: usize,
    width: f64,
    colour: &'static str,
    text: String,
    tip: String,
}

pub fn svg(analysis: &Analysis, ledger: &RunLedger) -> askama::Result<String> {
    let mut tree = CallTree::new(FunctionMatcher::default());
    let weights = tree.add_entries(ledger.sampled_entries(), analysis);
    let totals = tree.totals(&weights);
    let width_of = |node: usize| (WIDTH - 2.0 * MARGIN) * totals[node] / totals[0];
    let mut children = vec![Vec::new(); tree.nodes.len()];
    (1..tree.nodes.len())
        .filter(|&node| width_of(node) >= NARROWEST_FRAME)
        .for_each(|node| children[tree.nodes[node].parent].push(node));

    let (mut placed, mut waiting) = (Vec::new(), Vec::from_iter((totals[0] > 0.0).then_some((0, MARGIN, 0))));
    while let Some(place @ (node, mut x, depth)) = waiting.pop() {
        placed.push(place);
        children[node].sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        for &child in children[node].iter().filter(|_| depth < DEPTH_LIMIT) {
            waiting.push((child, x, depth + 1));
            x += width_of(child);
        }
    }
    let deepest = placed.iter().map(|&(_, _, depth)| depth).max().unwrap_or(0);
    let frame = |(node, x, depth): (usize, f64, usize)| {
        let (label, width) = (&tree.labels[tree.nodes[node].label], width_of(node));
        let room = ((width - 4.0) / CHARACTER_WIDTH) as usize;
        FrameRectangle {
            x,
            y: HEADER_HEIGHT + (deepest - depth) * ROW_HEIGHT,
            width,
            colour: fill(label.colour),
            text: if room > 2 { shortened(&label.name, room - 1) } else { String::new() },
            tip: format!(
                "{} ({}, {})",
                label.full_name.as_ref().map_or(label.name.clone(), |full| shortened(full, LONGEST_TIP)),
                words::seconds(totals[node]),
                words::percent(totals[node] / totals[0])
            ),
        }
    };
    let remarks = [
        Some(format!("Wall time of the {} run: {}", ledger.kind_name(), words::seconds(totals[0]))),
        analysis.filter_caption().map(|caption| format!("only {caption}")),
        (deepest == DEPTH_LIMIT).then(|| format!("frames beyond a depth of {DEPTH_LIMIT} are not drawn")),
    ];
    FlameSvg {
        height: HEADER_HEIGHT + (deepest + 2) * ROW_HEIGHT,
        headline: printable(&headline(analysis)),
        caption: printable(&remarks.into_iter().flatten().collect::<Vec<_>>().join("; ")),
        frames: placed.into_iter().map(frame).collect(),
    }
    .render()
}

/// These are the colours of the HTML page's light theme.
fn fill(colour: FrameColourCategory) -> &'static str {
    match colour {
        FrameColourCategory::User => "#a6d4f2",
        FrameColourCategory::Library => "#d3e6c0",
        FrameColourCategory::System => "#d5d9de",
        FrameColourCategory::Allocator => "#f2e77e",
        FrameColourCategory::Api => "#8fd6c3",
        FrameColourCategory::Driver => "#d9b8e0",
        FrameColourCategory::Backend => "#f5b95f",
        FrameColourCategory::Gpu => "#b5dc6c",
        FrameColourCategory::Mark => "#eceef1",
    }
}
