//! The part of the page that has the findings and the flame summary.

use super::flame_data::FlameGraphData;
use super::prose::{TextWithCodeSpans, prose};
use crate::analysis::Analysis;
use crate::report::summary::{FindingSummary, PlaceRow, Summary, SummaryBlock};
use crate::report::{text, words};
use crate::text::printable;

pub enum PageBlock {
    Heading(String),
    Sentence(String),
    Finding(FindingCard),
    FlameSummary(String),
    Stop(String),
}

pub struct FindingCard {
    pub number: usize,
    pub summary: String,
    pub size: String,
    pub places: Vec<PlaceTableRow>,
    pub evidence: TextWithCodeSpans,
    pub remedies: Vec<TextWithCodeSpans>,
    pub has_frames: bool,
}

pub struct PlaceTableRow {
    /// The search for these words finds the row.
    pub text: String,
    pub share: String,
    pub seconds: String,
    pub what: String,
    pub function: String,
    /// The file and the line.
    pub source: String,
    pub full_kernel_names: Vec<String>,
}

/// This also adds the findings to `graph`, in the order of their numbers.
pub fn blocks<'r>(summary: &Summary, analysis: &Analysis<'r>, graph: &mut FlameGraphData<'r>) -> Vec<PageBlock> {
    let block = |block| match block {
        SummaryBlock::WithoutFindings(sentence) | SummaryBlock::OtherCauses(sentence) => {
            PageBlock::Sentence(sentence.into())
        }
        SummaryBlock::Heading(heading) => PageBlock::Heading(heading),
        SummaryBlock::Finding(finding) => PageBlock::Finding(card(finding, graph.add_finding(finding, analysis))),
        SummaryBlock::Stop(stop) => PageBlock::Stop(text::whole_stop(stop)),
        SummaryBlock::Flame(flame) => PageBlock::FlameSummary(text::flame_summary(flame)),
    };
    let mut blocks: Vec<_> = summary.blocks().into_iter().map(block).collect();
    blocks.extend(summary.ruled_out_in_full.iter().cloned().map(PageBlock::Sentence));
    blocks
}

fn card(finding: &FindingSummary, has_frames: bool) -> FindingCard {
    FindingCard {
        number: finding.number,
        summary: printable(finding.summary),
        size: finding.size_with_events(),
        places: finding.rows.iter().map(place).collect(),
        evidence: prose(&finding.evidence.join(" ")),
        remedies: finding.remedies.iter().map(|remedy| prose(&remedy.sentence())).collect(),
        has_frames,
    }
}

fn place(row: &PlaceRow) -> PlaceTableRow {
    const NAMED_KERNEL_LIMIT: usize = 20;
    let [what, function, source] =
        [&row.what, &row.function, &row.source].map(|name| printable(name.as_deref().unwrap_or_default()));
    PlaceTableRow {
        text: printable(&row.text),
        share: row.share.clone(),
        seconds: words::seconds(row.seconds),
        what,
        function,
        source,
        full_kernel_names: row.full_kernel_names().into_iter().take(NAMED_KERNEL_LIMIT).map(printable).collect(),
    }
}
