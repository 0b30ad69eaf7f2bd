//! "Where the time went": the ledger's largest rows.

use super::page::{Page, Tone, pad};
use crate::compare::{Baseline, Comparison};
use crate::ledger::{Cost, Path, Profile, ranked};

const NUMBER_WIDTH: usize = 9;
const LONGEST_BAR: usize = 16;
/// A smaller share of the run goes under "everything else".
const SMALLEST_ROW: f64 = 0.01;

struct Row {
    label: String,
    /// `None` where the run alone cannot have such a row.
    alone: Option<f64>,
    seconds: f64,
}

impl Row {
    fn added(&self) -> f64 {
        self.seconds - self.alone.unwrap_or(0.0)
    }
}

pub fn draw(page: &mut Page, comparison: Comparison, row_limit: usize) {
    let (subject, native) = (comparison.subject, comparison.baseline());
    let rows = rows(subject, native, row_limit);
    let titles: &[&str] = if native.is_some() { &["alone", "debugged", "added"] } else { &["seconds", "share"] };
    // A narrow terminal keeps the last columns.
    let dropped = titles.len().saturating_sub((page.columns - 21) / NUMBER_WIDTH);
    let cells =
        |cells: &[&str]| cells[dropped..].iter().map(|cell| format!("{cell:>NUMBER_WIDTH$}")).collect::<String>();
    let room = page.columns - cells(titles).len();
    let label_width = rows.iter().map(|row| row.label.len() + 2).max().unwrap_or(0).max(21).min(room);
    let bar_width = (room - label_width).saturating_sub(2).min(LONGEST_BAR);
    let longest = rows.iter().map(Row::added).fold(0.0, f64::max);

    page.line(&[(Tone::Strong, &pad("Where the time went", label_width)), (Tone::Faint, &cells(titles))]);
    for row in &rows {
        let seconds = format!("{:.2}", row.seconds);
        let numbers = match native {
            Some(_) => {
                let added = format!("{:+.2}", row.added()).replace("-0.00", "+0.00");
                cells(&[&row.alone.map_or("–".into(), |alone| format!("{alone:.2}")), &seconds, &added])
            }
            None => cells(&[&seconds, &format!("{:.0}%", 100.0 * row.seconds / subject.run.wall().seconds())]),
        };
        let bar =
            if bar_width > 0 { format!("  {}", bar(row.added() / longest * bar_width as f64)) } else { String::new() };
        page.line(&[
            (Tone::Plain, &pad(&format!("  {}", row.label), label_width)),
            (Tone::Plain, &numbers),
            (Tone::Accent, &bar),
        ]);
    }
}

fn rows(subject: &Profile, native: Option<Baseline>, limit: usize) -> Vec<Row> {
    let by_label = |profile: &Profile, scale: f64| {
        // Work that was not watched has no counterpart in a run that is scaled to the work that was.
        let rows = profile.rows().into_iter().filter(|&((_, cost), _)| scale == 1.0 || cost != Cost::Unsampled);
        ranked(rows.map(|((path, cost), seconds)| (label(path, cost), seconds * scale)))
    };
    let (debugged, alone) =
        (by_label(subject, 1.0), native.map(|native| by_label(native.profile, native.scale)).unwrap_or_default());
    let find = |rows: &[(String, f64)], label: &str| rows.iter().find(|row| row.0 == label).map_or(0.0, |row| row.1);
    let labels: std::collections::BTreeSet<_> = debugged.iter().chain(&alone).map(|(label, _)| label).collect();
    let row = |label: &String| Row {
        label: label.clone(),
        alone: native.filter(|_| *label != self::label(Path::None, Cost::Startup)).map(|_| find(&alone, label)),
        seconds: find(&debugged, label),
    };
    let mut rows: Vec<_> = labels.into_iter().map(row).collect();
    let size = |row: &Row| row.seconds.max(row.alone.unwrap_or(0.0));
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let large = rows.iter().take_while(|row| size(row) >= SMALLEST_ROW * subject.run.wall().seconds()).count();
    let shown = if rows.len() <= limit && large + 1 >= rows.len() { rows.len() } else { large.min(limit - 1) };
    let rest = rows.split_off(shown);
    rows.sort_by(|a, b| b.added().total_cmp(&a.added()));
    if !rest.is_empty() {
        let sum = |part: fn(&Row) -> f64| rest.iter().map(part).sum::<f64>();
        let alone = native.map(|_| sum(|row| row.alone.unwrap_or(0.0)));
        rows.push(Row { label: "everything else".into(), alone, seconds: sum(|row| row.seconds) });
    }
    rows
}

fn label(path: Path, cost: Cost) -> String {
    let path = match path {
        _ if cost == Cost::Observer => return cost_label(cost).into(),
        Path::None => return cost_label(cost).into(),
        Path::Launch => "kernel launches",
        Path::Copy => "copies",
        Path::Memory => "device allocations",
        Path::Sync => "waiting for the GPU",
        Path::Setup => "CUDA set-up",
        Path::Other => "other CUDA calls",
    };
    format!("{path}, {}", cost_label(cost))
}

pub fn cost_label(cost: Cost) -> &'static str {
    match cost {
        Cost::Unsampled => "not sampled",
        Cost::Suspended => "suspended",
        Cost::Prompt => "at the debugger's prompt",
        Cost::Startup => "debugger start and exit",
        Cost::Observer => "held by dbgprof",
        Cost::Stopped => "held by the debugger",
        Cost::Queued => "waiting for a CPU",
        Cost::Allocator => "host allocator",
        Cost::Backend => "debugger backend",
        Cost::Blocked => "blocked",
        Cost::Driver => "driver",
        Cost::Own => "own code",
        Cost::Unknown => "running, no stack",
    }
}

/// `length` is in columns.
fn bar(length: f64) -> String {
    let eighths = (length * 8.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
