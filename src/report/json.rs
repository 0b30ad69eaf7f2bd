//! The JSON report. Its field names are a contract; docs/report.schema.json describes them.

use super::View;
use super::view::{debugger_of, name_of};
use crate::ledger::{Cost, Profile};
use crate::recording::Exit;
use serde_json::{Value, json};

const SCHEMA: u32 = 1;

pub fn json(view: &View) -> String {
    let runs: Vec<_> =
        view.profiles.iter().enumerate().map(|(index, profile)| run(view, view.id_of(index), profile)).collect();
    let report = json!({
        "schema": SCHEMA,
        "runs": runs,
        "slowdown": view.slowdown,
        "findings": view.diagnosis.findings,
        "ruled_out": view.diagnosis.ruled_out,
        "notes": view.notes,
    });
    format!("{report:#}\n")
}

fn run(view: &View, id: String, profile: &Profile) -> Value {
    let (run, end) = (profile.run, profile.run.end.as_ref());
    let (code, signal) = match end.and_then(|end| end.exit) {
        Some(Exit::Code(code)) => (Some(code), None),
        Some(Exit::Signal(signal)) => (None, Some(signal)),
        None => (None, None),
    };
    let ledger = profile
        .rows()
        .into_iter()
        .map(|((path, cost), seconds)| json!({"path": path, "cost": cost, "seconds": seconds}));
    let kernels = view.kernels(profile).into_iter().map(|(name, seconds)| json!({"name": name, "seconds": seconds}));
    json!({
        "id": id,
        "name": name_of(profile),
        "rank": run.start.rank,
        "command": run.start.command,
        "debugger": debugger_of(profile),
        "debugger_state": run.answers,
        "remedy": run.start.trial,
        "progress_units": run.start.progress.as_ref().map(|_| run.marks.iter().rfind(|mark| mark.at <= run.wall()).map_or(0, |mark| mark.units)),
        "wall_s": run.wall().seconds(),
        "cut": run.is_cut(),
        "sampler": run.start.sampler,
        "samples": run.ticks.len(),
        "overhead": profile.share(profile.cost(Cost::Observer)),
        "leaked_signals": end.map_or(0, |end| end.leaked_signals),
        "exit": {"code": code, "signal": signal},
        "stacks": profile.stacks,
        "ledger": ledger.collect::<Value>(),
        "kernels": kernels.collect::<Value>(),
    })
}
