//! A diff as its JSON report has it. The doc comments become the descriptions in docs/diff.schema.json.

use super::diff;
use super::environment_diff::{RunContextChange, environment_changes};
use super::schema_version::SchemaVersion;
use crate::analysis::diagnose::CauseId;
use crate::analysis::diff::{DiffSide, RecordingDiff, SecondsChange};
use crate::analysis::ledger::Cost;
use crate::cuda::CudaPath;
use schemars::JsonSchema;
use serde::Serialize;

/// Later releases keep these fields, and may add others. Lists of seconds have the largest change first.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "dbgprof diff --format json")]
pub struct DiffSummary<'a> {
    schema: SchemaVersion,
    before: ComparedRun<'a>,
    after: ComparedRun<'a>,
    /// What each before_s was multiplied by. It is 1 unless cut runs are compared per unit of progress.
    scale: f64,
    notes: Vec<String>,
    /// The causes that are findings on either side, with the time that the run alone spends on them too.
    findings: Vec<Changed<ChangedFinding<'a>>>,
    ledger: Vec<Changed<ChangedLedgerRow>>,
    /// The time in each function, including the functions that it calls.
    functions: Vec<Changed<ChangedFunction<'a>>>,
    /// The facts that differ.
    environment: Vec<RunContextChange>,
}

#[derive(Serialize, JsonSchema)]
struct ComparedRun<'a> {
    name: &'static str,
    file: &'a str,
    command: &'a [String],
    wall_s: f64,
    cut: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Changed<K> {
    #[serde(flatten)]
    key: K,
    #[schemars(range(min = 0))]
    before_s: f64,
    #[schemars(range(min = 0))]
    after_s: f64,
}

#[derive(Serialize, JsonSchema)]
struct ChangedFinding<'a> {
    #[schemars(with = "String")]
    id: CauseId,
    /// The finding's title.
    summary: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct ChangedLedgerRow {
    path: CudaPath,
    cost: Cost,
}

#[derive(Serialize, JsonSchema)]
struct ChangedFunction<'a> {
    name: &'a str,
    /// For a function of both programs, the name of the one after.
    module: &'a str,
}

impl<'a> DiffSummary<'a> {
    pub fn of(diff: &'a RecordingDiff) -> Self {
        let run = |side: DiffSide<'a>, file| {
            let run = side.ledger.run;
            let name = side.ledger.kind_name();
            ComparedRun { name, file, command: &run.start.command, wall_s: run.wall().seconds(), cut: run.is_cut() }
        };
        Self {
            schema: SchemaVersion::CURRENT,
            before: run(diff.before, &diff.files.names[0]),
            after: run(diff.after, &diff.files.names[1]),
            scale: diff.scale,
            notes: diff::notes(diff),
            findings: changes(&diff.findings, |cause| ChangedFinding { id: cause.id, summary: cause.title }),
            ledger: changes(&diff.rows, |&(path, cost)| ChangedLedgerRow { path, cost }),
            functions: changes(&diff.functions, |key| ChangedFunction { name: &key.name, module: key.module }),
            environment: environment_changes(diff),
        }
    }
}

fn changes<'a, K, S>(all: &'a [SecondsChange<K>], shown: impl Fn(&'a K) -> S) -> Vec<Changed<S>> {
    all.iter()
        .map(|change| Changed { key: shown(&change.key), before_s: change.before, after_s: change.after })
        .collect()
}
