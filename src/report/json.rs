//! The JSON report. Its field names are a contract; docs/report.schema.json describes them.

use super::environment_diff::environment_changes;
use super::escape::json_for_terminal;
use super::{diff, environment, evidence, job, notes, phrases};
use crate::analysis::Analysis;
use crate::analysis::diagnose::{Finding, FindingPlace, Remedy};
use crate::analysis::diff::RecordingDiff;
use crate::analysis::gpu::GpuWork;
use crate::analysis::ledger::{CommandTime, RunLedger, SamplingCost};
use crate::recording::ProgramExit;
use serde_json::{Value, json};

const SCHEMA: u32 = 1;
const COMMAND_LIMIT: usize = 100;

pub fn json(analysis: &Analysis) -> String {
    let runs = analysis.ledgers().iter().zip(analysis.run_names()).map(|(ledger, name)| run(analysis, name, ledger));
    let outlier = analysis.job.as_ref().and_then(|job| {
        let rank = job.ranks.time(job.ranks.outlier()?).rank;
        Some(json!({"rank": rank, "summary": job::verdict(job), "reason": job::reason(job, analysis.subject().debugger)}))
    });
    let ruled_out = analysis.diagnosis.ruled_out.iter();
    let ruled_out = ruled_out
        .map(|cause| json!({"id": cause.id, "seconds": cause.seconds, "summary": phrases::ruled_out_cause(cause, &analysis.diagnosis)}));
    let notes =
        analysis.notes.iter().map(|note| json!({"id": notes::id(note), "summary": notes::sentence(note, analysis)}));
    let minor = analysis.diagnosis.added.iter().flat_map(|added| &added.minor);
    let sections = environment(analysis.recording(), analysis.subject());
    let sections = sections.iter().map(|section| json!({"title": section.title, "text": section.text}));
    json_for_terminal(&json!({
        "schema": SCHEMA,
        "runs": runs.collect::<Value>(),
        "outlier": outlier,
        "slowdown": slowdown(analysis),
        "findings": analysis.diagnosis.findings.iter().map(finding).collect::<Value>(),
        "minor": minor.map(|cause| json!({"id": cause.id, "added_s": cause.added})).collect::<Value>(),
        "commands": analysis.subject().commands.iter().take(COMMAND_LIMIT).map(command).collect::<Value>(),
        "gpu": analysis.gpu.map(|work| gpu(analysis, &work)),
        "ruled_out": ruled_out.collect::<Value>(),
        "notes": notes.collect::<Value>(),
        "filter": analysis.filter_caption(),
        "environment": sections.collect::<Value>(),
    }))
}

/// docs/diff.schema.json describes it.
pub fn diff_json(diff: &RecordingDiff) -> String {
    let [before, after] = [(diff.before, &diff.files.names[0]), (diff.after, &diff.files.names[1])].map(|(side, file)| {
        let (name, run) = (side.ledger.kind_name(), side.ledger.run);
        json!({"name": name, "file": file, "command": run.start.command, "wall_s": run.wall().seconds(), "cut": run.is_cut()})
    });
    let functions = diff.functions.iter().map(|change| {
        json!({"name": change.key.name, "module": change.key.module, "before_s": change.before, "after_s": change.after})
    });
    let rows = diff.rows.iter();
    let rows =
        rows.map(|row| json!({"path": row.key.0, "cost": row.key.1, "before_s": row.before, "after_s": row.after}));
    let findings = diff
        .findings
        .iter()
        .map(|change| json!({"id": change.key, "before_s": change.before, "after_s": change.after}));
    json_for_terminal(&json!({
        "schema": SCHEMA,
        "before": before,
        "after": after,
        "scale": diff.scale,
        "notes": diff::notes(diff),
        "findings": findings.collect::<Value>(),
        "ledger": rows.collect::<Value>(),
        "functions": functions.collect::<Value>(),
        "environment": environment_changes(diff),
    }))
}

fn slowdown(analysis: &Analysis) -> Option<Value> {
    let (slowdown, added) = (analysis.slowdown?, analysis.diagnosis.added.as_ref());
    let steady = analysis.steady.map(|steady| {
        json!({"ratio": steady.ratio(), "native_s": steady.native, "debugged_s": steady.debugged, "start_added_s": steady.longer_start})
    });
    Some(json!({
        "ratio": slowdown.ratio,
        "basis": slowdown.basis,
        "range": slowdown.range,
        "added_s": added.map(|added| added.in_all),
        "unexplained_s": added.map(|added| added.unexplained),
        "steady": steady,
    }))
}

fn finding(finding: &Finding) -> Value {
    let remedy = |remedy: &Remedy| {
        let result = remedy.trial.map(|trial| phrases::trial_result(trial, remedy.measured_phase));
        json!({"action": remedy.action, "change": remedy.change, "speedup": remedy.speedup(), "result": result, "phase": remedy.measured_phase})
    };
    json!({
        "id": finding.id,
        "seconds": finding.seconds,
        "added_s": finding.added,
        "events": finding.events.map(|events| events.count),
        "event_s": finding.events.map(|events| events.each),
        "event_added_s": finding.events.zip(finding.added).map(|(events, added)| added / events.count as f64),
        "phase": finding.phase,
        "where": finding.site(),
        "summary": finding.summary,
        "places": finding.places.iter().map(place).collect::<Value>(),
        "evidence": evidence::sentences(finding),
        "remedies": finding.remedies.iter().map(remedy).collect::<Value>(),
    })
}

fn gpu(analysis: &Analysis, work: &GpuWork) -> Value {
    let kernels = work.trace.kernels.iter().map(|kernel| {
        let name = kernel.name.as_ref().map(|name| analysis.stacks.kernel_name(name));
        json!({
            "name": name.map(|name| &name.full),
            "short_name": name.map(|name| &name.short),
            "launches": kernel.launches,
            "gpu_s": kernel.time.seconds(),
            "device_debug": kernel.is_debug_build,
            "shared_memory": kernel.uses_shared_memory,
        })
    });
    let unified_memory = work.trace.migrations().map(|counted| {
        json!({
            "gpu_fault_groups": counted.gpu_fault_groups,
            "cpu_faults": counted.cpu_faults,
            "fault_s": counted.fault_time.seconds(),
            "bytes_to_gpu": counted.bytes_to_gpu,
            "bytes_to_host": counted.bytes_to_host,
            "bytes_between_gpus": counted.bytes_between_gpus,
            "thrashings": counted.thrashings,
        })
    });
    let copies = work.trace.copies;
    json!({
        "complete": work.trace.gap.is_none(),
        "host_wait_s": work.host_waits,
        "kernels": kernels.collect::<Value>(),
        "copies": {"count": copies.count, "bytes": copies.bytes, "gpu_s": copies.time.seconds()},
        "unified_memory": unified_memory,
    })
}

fn command(command: &CommandTime) -> Value {
    json!({
        "command": command.text,
        "count": command.count,
        "count_is_lower_bound": command.is_count_lower_bound,
        "seconds": command.seconds,
        "tasks": command.tasks.iter().map(|(task, seconds)| json!({"task": task, "seconds": seconds})).collect::<Value>(),
    })
}

fn place(place: &FindingPlace) -> Value {
    let (kernel, source) = (place.kernel.as_ref(), place.site.as_ref().and_then(|site| site.source.as_ref()));
    json!({
        "kernel": kernel.map(|kernel| &kernel.full),
        "short_kernel": kernel.map(|kernel| &kernel.short),
        "call": place.call,
        "operator": place.operator,
        "library_call": place.library_call,
        "where": place.site.as_ref().map(ToString::to_string),
        "file": source.map(|source| &source.file),
        "line": source.map(|source| source.line).filter(|&line| line > 0),
        "own_code": place.site.as_ref().is_some_and(|site| site.is_own),
        "seconds": place.seconds,
    })
}

fn run(analysis: &Analysis, id: String, ledger: &RunLedger) -> Value {
    let (run, end) = (ledger.run, ledger.run.end.as_ref());
    let (code, signal) = match end.and_then(|end| end.exit) {
        Some(ProgramExit::Code(code)) => (Some(code), None),
        Some(ProgramExit::Signal(signal)) => (None, Some(signal)),
        None => (None, None),
    };
    let rows = ledger.rows().into_iter();
    let rows = rows.map(|((path, cost), seconds)| json!({"path": path, "cost": cost, "seconds": seconds}));
    let in_mpi = analysis.job.as_ref().map(|job| job.ranks.time(ledger.id).waiting);
    let kernels = analysis.launch_seconds_by_kernel(ledger).into_iter();
    let kernels =
        kernels.map(|(name, seconds)| json!({"name": name.full, "short_name": name.short, "seconds": seconds}));
    let sampling_cost = SamplingCost::of(ledger);
    let last_mark = run.progress_marks.iter().rfind(|mark| mark.at <= run.wall());
    json!({
        "id": id,
        "name": ledger.kind_name(),
        "rank": run.start.rank,
        "in_mpi_s": in_mpi,
        "command": run.start.command,
        "attached_to": run.start.attached_to,
        "debugger": ledger.debugger_name(),
        "debugger_state": run.answers,
        "remedy": run.start.trial,
        "progress_units": run.start.progress.as_ref().map(|_| last_mark.map_or(0, |mark| mark.units)),
        "wall_s": run.wall().seconds(),
        "cut": run.is_cut(),
        "sampler": run.start.sampler,
        "samples": run.ticks.len(),
        "overhead": sampling_cost.timed,
        "overhead_is_known": sampling_cost.share().is_some(),
        "leaked_signals": end.map_or(0, |end| end.leaked_signals),
        "lost_samples": end.map_or(0, |end| end.lost_samples),
        "exit": {"code": code, "signal": signal},
        "stacks": ledger.stack_counts,
        "ledger": rows.collect::<Value>(),
        "kernels": kernels.collect::<Value>(),
    })
}
