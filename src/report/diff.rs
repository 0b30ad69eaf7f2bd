//! The headline, the notes and the tables that every format of a diff shares.

use super::escape::shortened;
use super::notes::unknown_records;
use super::phrases::row_label;
use super::rows::{BeforeAfterSecondsRow, SecondsTable};
use super::words::{ratio, seconds};
use crate::analysis::compare::FunctionKey;
use crate::analysis::diff::{DiffSide, RecordingDiff, SecondsChange, SpeedChange, seconds_changes};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{CodeCategory, owner_of};
use crate::cpp_names::shorten;
use crate::cuda::{CudaPath, libraries};

/// A row with fewer seconds than this would be shown as zero.
const SMALLEST_ROW: f64 = 0.005;
const LONGEST_FUNCTION_NAME: usize = 60;

pub fn headline(diff: &RecordingDiff) -> String {
    let change = match diff.speed_change {
        Some(SpeedChange::Slower(factor)) => format!(" ({} slower)", ratio(factor)),
        Some(SpeedChange::Faster(factor)) => format!(" ({} faster)", ratio(factor)),
        Some(SpeedChange::AboutAsFast) => " (about as fast)".into(),
        None => String::new(),
    };
    let (before, after) = (diff.before.ledger, diff.after.ledger);
    let how = |ledger: &RunLedger| ledger.debugger_name().map_or("alone".into(), |name| format!("under {name}"));
    let [then, now] = [diff.total.before, diff.total.after].map(seconds);
    let second = if before.title() == after.title() { String::new() } else { format!("{} ", after.title()) };
    format!("{} took {then} before, {}, and {second}{now} after, {}{change}", before.title(), how(before), how(after))
}

pub fn notes(diff: &RecordingDiff) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
    if diff.files.commands_differ {
        notes.push("The two recordings are of different commands, so the change need not come from a fix.".into());
    }
    if !diff.is_same_work {
        notes.push(
            "The runs were cut short, ended differently or were not sampled throughout, \
             so their seconds may stand for different amounts of work."
                .into(),
        );
    } else if diff.scale != 1.0 {
        notes.push("The seconds before are scaled to the units of progress that the run after got through.".into());
    }
    if diff.before.ledger.is_debugged != diff.after.ledger.is_debugged {
        notes.push("Only one of the two runs had a debugger.".into());
    }
    for (which, side) in [("before", diff.before), ("after", diff.after)] {
        let recording = side.analysis.recording();
        notes.extend(
            recording.damage.map(|damage| format!("The recording {which} {damage}; this is its readable part.")),
        );
        if recording.unknown_records > 0 {
            notes.push(format!("The recording {which} {}.", unknown_records(recording.unknown_records)));
        }
    }
    notes
}

/// Each table has at most `limit` rows. One without any is left out. The bars of all have one scale.
pub fn tables(diff: &RecordingDiff, limit: usize) -> Vec<SecondsTable> {
    let by_label = |side: DiffSide, seconds: fn(&SecondsChange<(CudaPath, Cost)>) -> f64| {
        let label = |&(path, cost): &(CudaPath, Cost)| row_label(path, cost, side.ledger.debugger);
        ranked(diff.rows.iter().map(|change| (label(&change.key), seconds(change))))
    };
    let ledger = seconds_changes(
        by_label(diff.before, |change| change.before),
        by_label(diff.after, |change| change.after),
        1.0,
    );
    let functions = diff.functions.iter().filter(|change| is_worth_a_row(&change.key)).map(|change| {
        let (before, after) = (&diff.before.ledger.program, &diff.after.ledger.program);
        let is_in_both_programs = before != after && change.key.module == after && change.before > 0.0;
        let module = if is_in_both_programs { format!("{before} → {after}") } else { change.key.module.into() };
        row(change, format!("{} ({module})", shortened(&shorten(&change.key.name), LONGEST_FUNCTION_NAME)))
    });
    let mut tables: [(_, Vec<_>); 3] = [
        (
            "Findings, including their time alone",
            diff.findings.iter().map(|change| row(change, change.key.title.into())).collect(),
        ),
        ("Where the time went", ledger.iter().map(|change| row(change, change.key.clone())).collect()),
        ("Functions, with their callees", functions.collect()),
    ];
    for (_, rows) in &mut tables {
        rows.retain(|row| row.after.max(row.before.unwrap_or(0.0)) >= SMALLEST_ROW);
        rows.truncate(limit);
    }
    let largest_change = tables.iter().flat_map(|(_, rows)| rows).map(|row| row.change().abs()).fold(0.0, f64::max);
    let filled = tables.iter().filter(|(_, rows)| !rows.is_empty());
    filled.map(|(title, rows)| SecondsTable::of_changes(title, rows, largest_change)).collect()
}

fn row<K>(change: &SecondsChange<K>, label: String) -> BeforeAfterSecondsRow {
    BeforeAfterSecondsRow { label, before: Some(change.before), after: change.after }
}

/// A library's private functions would fill the table with rows that all show the same change.
fn is_worth_a_row(FunctionKey { name, module }: &FunctionKey) -> bool {
    let is_private = name.contains("+0x") || name.starts_with('_') || libraries::is_unnamed_in_static_runtime(name);
    match owner_of(module, Some(name)) {
        CodeCategory::User => name != "_start",
        CodeCategory::Stub => false,
        _ => !is_private,
    }
}
