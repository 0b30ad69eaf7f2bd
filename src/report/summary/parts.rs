//! The summary of the added time in the loop, and in the rest of the run.

use super::findings::FindingSummary;
use crate::analysis::diagnose::{AddedTimeInPart, CauseId, Diagnosis, FindingPosition};
use crate::analysis::ledger::{Cost, RunLedger, RunPart};
use crate::report::words;
use schemars::JsonSchema;
use serde::Serialize;

/// A cause with a smaller share of the part's costs is counted among the others.
const SMALLEST_NAMED_CAUSE: f64 = 0.01;
const NAMED_CAUSE_LIMIT: usize = 4;

#[derive(Serialize, JsonSchema)]
pub struct PartSummary {
    pub part: RunPart,
    /// The added_s of the causes, and unexplained_s, sum to it.
    added_s: f64,
    /// The findings and the minor causes, each with what it added in this part. The largest is first.
    causes: Vec<AddedByCause>,
    unexplained_s: f64,
    #[serde(skip)]
    pub heading: String,
    /// A sentence with all that the part's own findings leave. `None` if they leave nothing.
    #[serde(skip)]
    pub other_causes: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AddedByCause {
    #[schemars(with = "String")]
    pub id: CauseId,
    /// It is below zero for time that the debugger saved.
    pub added_s: f64,
}

impl PartSummary {
    pub fn all_of(diagnosis: &Diagnosis, subject: &RunLedger, findings: &[FindingSummary]) -> Vec<Self> {
        let summary = |added: &AddedTimeInPart| Self {
            part: added.part,
            added_s: added.in_all,
            causes: added.causes.iter().map(|&(id, added_s)| AddedByCause { id, added_s }).collect(),
            unexplained_s: added.unexplained,
            heading: format!("{}: {}", name(added.part, subject), words::added_seconds(added.in_all)),
            other_causes: other_causes(added, findings),
        };
        diagnosis.added.iter().flat_map(|added| &added.parts).map(summary).collect()
    }
}

fn name(part: RunPart, subject: &RunLedger) -> &'static str {
    match part {
        RunPart::Loop => "In the loop",
        RunPart::StartAndEnd => "Once, at the start and the end",
        RunPart::Whole if subject.is_filtered => "In this part",
        RunPart::Whole if subject.cost(Cost::Startup) > 0.0 => "In the whole run, with the debugger's start",
        RunPart::Whole => "In the whole run",
    }
}

fn other_causes(added: &AddedTimeInPart, findings: &[FindingSummary]) -> Option<String> {
    let finding_of = |id| findings.iter().find(|finding| finding.id == id);
    let stands_here = |id| finding_of(id).is_some_and(|finding| finding.position == FindingPosition::In(added.part));
    let costs: f64 = added.causes.iter().map(|(_, seconds)| seconds.max(0.0)).sum();
    let is_visible = |seconds: f64| words::seconds(seconds.abs()) != words::seconds(0.0);

    let mut named: Vec<_> = added.causes.iter().copied().filter(|&(id, _)| !stands_here(id)).collect();
    named.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let is_worth_naming = |seconds: f64| is_visible(seconds) && seconds.abs() >= SMALLEST_NAMED_CAUSE * costs;
    let large = named.iter().take(NAMED_CAUSE_LIMIT).take_while(|&&(_, seconds)| is_worth_naming(seconds)).count();
    let others = named.split_off(large);
    named.sort_by(|a, b| b.1.total_cmp(&a.1));

    let with_name = |(id, seconds): (CauseId, f64)| match finding_of(id) {
        Some(finding) => (format!("{} (finding {})", id.name(), finding.number), seconds),
        None => (id.name().to_owned(), seconds),
    };
    let rest = [
        (words::counted(others.len() as u64, "other", "others"), others.iter().map(|(_, seconds)| seconds).sum()),
        ("unexplained".into(), added.unexplained),
    ];
    let items = named.into_iter().map(with_name).chain(rest).filter(|&(_, seconds)| is_visible(seconds));
    let items: Vec<_> = items.map(|(name, seconds)| format!("{name} {}", words::added_seconds(seconds))).collect();
    let lead = if added.causes.iter().any(|&(id, _)| stands_here(id)) { "Also" } else { "Causes" };
    (!items.is_empty()).then(|| format!("{lead}: {}.", items.join(", ")))
}
