//! The JSON report. Its field names are a contract; docs/report.schema.json describes them.

use super::escape::json_for_terminal;
use super::view::{debugger_of, name_of};
use super::{Diff, View, environment};
use crate::analysis::ledger::RunLedger;
use crate::recording::ProgramExit;
use serde_json::{Value, json};

const SCHEMA: u32 = 1;

pub fn json(view: &View) -> String {
    let runs: Vec<_> = view.profiles().iter().zip(view.ids()).map(|(profile, id)| run(view, id, profile)).collect();
    let sections = environment(view.readings.recording, view.comparison().subject);
    let outlier = view
        .job
        .as_ref()
        .and_then(|job| Some(json!({"rank": job.outlier()?.rank, "summary": job.verdict, "reason": job.reason})));
    let report = json!({
        "schema": SCHEMA,
        "runs": runs,
        "outlier": outlier,
        "slowdown": view.slowdown,
        "findings": view.diagnosis.findings,
        "ruled_out": view.diagnosis.ruled_out,
        "notes": view.notes,
        "filter": view.caption(),
        "environment": sections.iter().map(|section| json!({"title": section.title, "text": section.text})).collect::<Value>(),
    });
    json_for_terminal(&report)
}

/// docs/diff.schema.json describes it.
pub fn diff_json(diff: &Diff) -> String {
    let [before, after] = [diff.before, diff.after].map(|side| {
        let (profile, run) = (side.profile, side.profile.run);
        json!({"name": name_of(profile), "command": run.start.command, "wall_s": run.wall().seconds(), "cut": run.is_cut()})
    });
    let functions = diff.functions.iter().map(|pair| {
        json!({"name": pair.key.name, "module": pair.key.module, "before_s": pair.before, "after_s": pair.after})
    });
    let ledger = diff
        .ledger
        .iter()
        .map(|pair| json!({"path": pair.key.0, "cost": pair.key.1, "before_s": pair.before, "after_s": pair.after}));
    let findings =
        diff.findings.iter().map(|pair| json!({"id": pair.key, "before_s": pair.before, "after_s": pair.after}));
    json_for_terminal(&json!({
        "schema": SCHEMA,
        "before": before,
        "after": after,
        "scale": diff.scale,
        "notes": diff.notes,
        "findings": findings.collect::<Value>(),
        "ledger": ledger.collect::<Value>(),
        "functions": functions.collect::<Value>(),
        "environment": diff.environment,
    }))
}

fn run(view: &View, id: String, profile: &RunLedger) -> Value {
    let (run, end) = (profile.run, profile.run.end.as_ref());
    let (code, signal) = match end.and_then(|end| end.exit) {
        Some(ProgramExit::Code(code)) => (Some(code), None),
        Some(ProgramExit::Signal(signal)) => (None, Some(signal)),
        None => (None, None),
    };
    let ledger = profile
        .rows()
        .into_iter()
        .map(|((path, cost), seconds)| json!({"path": path, "cost": cost, "seconds": seconds}));
    let times = view.job.iter().flat_map(|job| &job.ranks.times);
    let in_mpi = times.filter(|time| Some(time.rank) == run.start.rank).map(|time| time.in_mpi).next();
    let kernels = view.kernels(profile).into_iter().map(|(name, seconds)| json!({"name": name, "seconds": seconds}));
    json!({
        "id": id,
        "name": name_of(profile),
        "rank": run.start.rank,
        "in_mpi_s": in_mpi,
        "command": run.start.command,
        "attached_to": run.start.attached_to,
        "debugger": debugger_of(profile),
        "debugger_state": run.answers,
        "remedy": run.start.trial,
        "progress_units": run.start.progress.as_ref().map(|_| run.progress_marks.iter().rfind(|mark| mark.at <= run.wall()).map_or(0, |mark| mark.units)),
        "wall_s": run.wall().seconds(),
        "cut": run.is_cut(),
        "sampler": run.start.sampler,
        "samples": run.ticks.len(),
        "overhead": profile.overhead(),
        "leaked_signals": end.map_or(0, |end| end.leaked_signals),
        "lost_samples": end.map_or(0, |end| end.lost_samples),
        "exit": {"code": code, "signal": signal},
        "stacks": profile.stacks,
        "ledger": ledger.collect::<Value>(),
        "kernels": kernels.collect::<Value>(),
    })
}
