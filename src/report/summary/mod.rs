//! What a report says, as one typed value. The text, the Markdown and the page are drawn from it, and the JSON is this value
//! itself. The doc comments of its serialized fields become the descriptions in docs/report.schema.json.

mod commands;
mod findings;
mod flame_lines;
mod flame_tree;
mod gpu;
mod helpful_settings;
mod parts;
mod place_rows;
mod runs;
mod stop;

pub use commands::CommandSummary;
pub use findings::{FindingSummary, RemedySummary};
pub use flame_lines::{FlameLine, FlameSummary};
pub use gpu::GpuSummary;
pub use helpful_settings::HelpfulSettings;
pub use place_rows::PlaceRow;
pub use stop::{StackLine, StopSummary};

use super::headline::{headline, whole_run};
use super::rows::SecondsTable;
use super::schema_version::SchemaVersion;
use super::{RunContextSection, environment, job, notes, phrases};
use crate::analysis::Analysis;
use crate::analysis::diagnose::{CauseId, FindingPosition};
use crate::analysis::ledger::RunLedger;
use crate::analysis::notes::Note;
use parts::{AddedByCause, PartSummary};
use runs::{JobSummary, OutlierRank, RunSummary, SlowdownSummary};
use schemars::JsonSchema;
use serde::Serialize;

const LEDGER_ROW_LIMIT: usize = 10;

/// Later releases keep these fields and ids, and may add others.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "dbgprof report --format json")]
pub struct Summary<'a> {
    schema: SchemaVersion,
    /// The first line of the report.
    pub headline: String,
    /// The sentence about the whole run that follows a headline about the loop.
    pub whole_run: Option<String>,
    /// Where the job was at a trigger of `reach`, or where it stood still. There are no findings then. Null otherwise.
    pub stop: Option<StopSummary>,
    runs: Vec<RunSummary<'a>>,
    /// The rank that stands out. The slowdown, findings and notes are about this rank, or about a typical rank if none does.
    outlier: Option<OutlierRank>,
    /// Null without a debugger.
    slowdown: Option<SlowdownSummary>,
    /// The added time, divided between the loop and the rest. It is empty without a run alone that did the same work.
    parts: Vec<PartSummary>,
    /// The largest first. Those that the run alone has too come last, except that a cause on the GPU comes first if it is the
    /// largest of all.
    pub findings: Vec<FindingSummary<'a>>,
    /// Causes that added too little time for a finding, or that every debugged run has. The largest is first.
    minor: Vec<AddedByCause>,
    /// Null if the run has no samples.
    pub flame: Option<FlameSummary<'a>>,
    /// The debugger's 100 slowest commands, the slowest first. `run` and `continue` are not listed.
    pub commands: Vec<CommandSummary<'a>>,
    /// What the GPUs did in the traced run, which had no debugger. Null if no run was traced. Filters do not apply to it.
    pub gpu: Option<GpuSummary<'a>>,
    /// Common causes that were measured and found to be small.
    ruled_out: Vec<RuledOutSummary>,
    /// Facts to which dbgprof gives no seconds. causes.md lists their ids.
    pub notes: Vec<NoteSummary>,
    /// The filters of the report. Ledgers, kernels and findings then cover only that part.
    filter: Option<&'a str>,
    /// The environment of the run that the findings are about.
    pub environment: Vec<RunContextSection>,

    // The JSON has the figures behind these in the fields above.
    #[serde(skip)]
    pub job: Option<JobSummary<'a>>,
    #[serde(skip)]
    without_findings: Option<&'static str>,
    #[serde(skip)]
    pub ruled_out_in_brief: Vec<String>,
    #[serde(skip)]
    pub ruled_out_in_full: Vec<String>,
    /// `None` if the run has no samples.
    #[serde(skip)]
    pub ledger: Option<SecondsTable>,
    #[serde(skip)]
    pub sample_counts: String,
    #[serde(skip)]
    pub helpful_settings: Option<HelpfulSettings>,
}

#[derive(Serialize, JsonSchema)]
struct RuledOutSummary {
    #[schemars(with = "String")]
    id: CauseId,
    seconds: f64,
    summary: String,
}

#[derive(Serialize, JsonSchema)]
pub struct NoteSummary {
    id: &'static str,
    pub summary: String,
    #[serde(skip)]
    pub position: NotePosition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NotePosition {
    /// The session was not the one that the user asked for.
    AboveHeadline,
    BelowHeadline,
    /// Most users get such a note at every run.
    Footer,
}

/// The middle of a report, which every format shows in the same order.
pub enum SummaryBlock<'s> {
    WithoutFindings(&'static str),
    /// The heading of the loop, of the start, or of the whole run.
    Heading(String),
    Finding(&'s FindingSummary<'s>),
    /// The sentence with the rest of the time in the heading above.
    OtherCauses(&'s str),
    Flame(&'s FlameSummary<'s>),
    Stop(&'s StopSummary),
}

impl<'a> Summary<'a> {
    /// `flame_of` is the run whose stacks are drawn.
    pub fn of(analysis: &'a Analysis<'a>, flame_of: &RunLedger) -> Self {
        let (diagnosis, comparison) = (&analysis.diagnosis, analysis.comparison());
        let subject = comparison.subject;
        let findings = FindingSummary::all_of(diagnosis);
        let minor = diagnosis.added.iter().flat_map(|added| &added.minor);
        let ruled_out = diagnosis.ruled_out.iter().map(|cause| RuledOutSummary {
            id: cause.id,
            seconds: cause.seconds,
            summary: phrases::ruled_out_cause(cause, diagnosis),
        });
        let job = analysis.job.as_ref().map(|ranks| JobSummary {
            verdict: job::verdict(ranks),
            reason: job::reason(ranks, subject.debugger),
            ranks,
        });
        Self {
            schema: SchemaVersion::CURRENT,
            headline: headline(analysis),
            whole_run: whole_run(analysis),
            stop: StopSummary::of(analysis),
            runs: RunSummary::all_of(analysis),
            outlier: job.as_ref().and_then(OutlierRank::of),
            slowdown: SlowdownSummary::of(analysis),
            parts: PartSummary::all_of(diagnosis, subject, &findings),
            findings,
            minor: minor.map(|cause| AddedByCause { id: cause.id, added_s: cause.added }).collect(),
            flame: FlameSummary::of(analysis, flame_of),
            commands: CommandSummary::all_of(subject),
            gpu: GpuSummary::of(analysis),
            ruled_out: ruled_out.collect(),
            notes: analysis.notes.iter().map(|note| NoteSummary::of(note, analysis)).collect(),
            filter: analysis.filter_caption(),
            environment: environment(analysis.recording(), subject),
            job,
            without_findings: phrases::without_findings(diagnosis),
            ruled_out_in_brief: phrases::ruled_out_sentences(diagnosis, phrases::ruled_out_cause_in_brief),
            ruled_out_in_full: phrases::ruled_out_sentences(diagnosis, phrases::ruled_out_cause),
            ledger: (subject.samples > 0 && analysis.stop.is_none())
                .then(|| SecondsTable::of_ledger(subject, comparison.baseline, LEDGER_ROW_LIMIT)),
            sample_counts: phrases::counts(subject),
            helpful_settings: HelpfulSettings::of(analysis),
        }
    }

    /// Whether the time is accounted for against a run alone.
    pub fn has_run_alone(&self) -> bool {
        !self.parts.is_empty()
    }

    /// The flame summary follows the part that the headline is about, or else all findings.
    pub fn blocks(&self) -> Vec<SummaryBlock<'_>> {
        if let Some(stop) = &self.stop {
            return vec![SummaryBlock::Stop(stop)];
        }
        let findings_at = |position| {
            let mut findings: Vec<_> = self.findings.iter().filter(|finding| finding.position == position).collect();
            findings.sort_by_key(|finding| finding.number);
            findings.into_iter().map(SummaryBlock::Finding)
        };
        let has_later_findings = findings_at(FindingPosition::AfterAddedTime).next().is_some();
        let mut flame = self.flame.as_ref();
        let mut blocks = Vec::from_iter(self.without_findings.map(SummaryBlock::WithoutFindings));
        blocks.extend(findings_at(FindingPosition::BeforeAddedTime));
        for part in &self.parts {
            blocks.push(SummaryBlock::Heading(part.heading.clone()));
            blocks.extend(findings_at(FindingPosition::In(part.part)));
            blocks.extend(part.other_causes.as_deref().map(SummaryBlock::OtherCauses));
            blocks.extend(flame.take_if(|flame| flame.is_added_time || !has_later_findings).map(SummaryBlock::Flame));
        }
        if self.has_run_alone() && has_later_findings {
            blocks.push(SummaryBlock::Heading("Not added by the debugger".into()));
        }
        blocks.extend(findings_at(FindingPosition::AfterAddedTime));
        blocks.extend(flame.map(SummaryBlock::Flame));
        blocks
    }
}

impl NoteSummary {
    fn of(note: &Note, analysis: &Analysis) -> Self {
        let position = match note {
            Note::RefusedCommand(_) | Note::OverriddenCommand(_) => NotePosition::AboveHeadline,
            Note::Sampler(_) => NotePosition::Footer,
            _ => NotePosition::BelowHeadline,
        };
        Self { id: notes::id(note), summary: notes::sentence(note, analysis), position }
    }
}
