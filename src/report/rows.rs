//! Tables of seconds, such as "Where the time went".

use super::phrases::row_label;
use crate::analysis::compare::ScaledRunAlone;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::ranked;
use crate::cuda::CudaPath;

/// A row with a smaller share of the run goes under "everything else".
const SMALLEST_ROW: f64 = 0.01;

pub struct SecondsTable {
    pub title: &'static str,
    pub columns: &'static [&'static str],
    pub rows: Vec<SecondsRowText>,
}

pub struct SecondsRowText {
    pub label: String,
    pub cells: Vec<String>,
    /// The length of its bar, as a fraction of the longest. Below zero for time that was saved.
    pub bar: f64,
}

pub struct BeforeAfterSecondsRow {
    pub label: String,
    /// `None` where the first run cannot have such a row.
    pub before: Option<f64>,
    pub after: f64,
}

impl BeforeAfterSecondsRow {
    pub fn change(&self) -> f64 {
        self.after - self.before.unwrap_or(0.0)
    }

    fn size(&self) -> f64 {
        self.after.max(self.before.unwrap_or(0.0))
    }

    fn side_by_side(&self) -> Vec<String> {
        let before = self.before.map_or("–".into(), |before| format!("{before:.2}"));
        vec![before, format!("{:.2}", self.after), format!("{:+.2}", self.change()).replace("-0.00", "+0.00")]
    }
}

impl SecondsTable {
    fn new(
        title: &'static str,
        columns: &'static [&str],
        rows: &[BeforeAfterSecondsRow],
        least_full_bar: f64,
        cells: impl Fn(&BeforeAfterSecondsRow) -> Vec<String>,
    ) -> Self {
        let longest = rows.iter().map(|row| row.change().abs()).fold(least_full_bar.max(f64::MIN_POSITIVE), f64::max);
        let line = |row: &BeforeAfterSecondsRow| SecondsRowText {
            label: row.label.clone(),
            cells: cells(row),
            bar: row.change() / longest,
        };
        Self { title, columns, rows: rows.iter().map(line).collect() }
    }

    /// A change of `full_bar` seconds gets a bar of full length.
    pub fn of_changes(title: &'static str, rows: &[BeforeAfterSecondsRow], full_bar: f64) -> Self {
        Self::new(title, &["before", "after", "change"], rows, full_bar, BeforeAfterSecondsRow::side_by_side)
    }

    pub fn of_ledger(subject: &RunLedger, native: Option<ScaledRunAlone>, limit: usize) -> Self {
        const TITLE: &str = "Where the time went";
        let total = subject.seconds(|_| true);
        let rows = largest(ledger_rows(subject, native), SMALLEST_ROW * total, limit);
        let with_share = |row: &BeforeAfterSecondsRow| {
            vec![format!("{:.2}", row.after), format!("{:.0}%", 100.0 * row.after / total)]
        };
        match native {
            Some(_) => {
                Self::new(TITLE, &["alone", "debugged", "added"], &rows, 0.0, BeforeAfterSecondsRow::side_by_side)
            }
            None => Self::new(TITLE, &["seconds", "share"], &rows, 0.0, with_share),
        }
    }
}

fn ledger_rows(subject: &RunLedger, native: Option<ScaledRunAlone>) -> Vec<BeforeAfterSecondsRow> {
    let by_label = |rows: Vec<((CudaPath, Cost), f64)>| {
        ranked(rows.into_iter().map(|((path, cost), seconds)| (row_label(path, cost, subject.debugger), seconds)))
    };
    let (debugged, alone) =
        (by_label(subject.rows()), by_label(native.map(|native| native.rows()).unwrap_or_default()));
    let find = |rows: &[(String, f64)], label: &str| rows.iter().find(|row| row.0 == label).map_or(0.0, |row| row.1);
    let labels: std::collections::BTreeSet<_> = debugged.iter().chain(&alone).map(|(label, _)| label).collect();
    let row = |label: &String| BeforeAfterSecondsRow {
        label: label.clone(),
        before: native
            .filter(|_| *label != row_label(CudaPath::None, Cost::Startup, subject.debugger))
            .map(|_| find(&alone, label)),
        after: find(&debugged, label),
    };
    labels.into_iter().map(row).collect()
}

/// At most `limit` rows, of which the last may sum up the others.
fn largest(mut rows: Vec<BeforeAfterSecondsRow>, smallest: f64, limit: usize) -> Vec<BeforeAfterSecondsRow> {
    let has_before = rows.iter().any(|row| row.before.is_some());
    rows.sort_by(|a, b| b.size().total_cmp(&a.size()));
    let large = rows.iter().take_while(|row| row.size() >= smallest).count();
    let shown = if rows.len() <= limit && large + 1 >= rows.len() { rows.len() } else { large.min(limit - 1) };
    let rest = rows.split_off(shown);
    rows.sort_by(|a, b| b.change().total_cmp(&a.change()));
    if !rest.is_empty() {
        let before = has_before.then(|| rest.iter().filter_map(|row| row.before).fold(0.0, |sum, part| sum + part));
        rows.push(BeforeAfterSecondsRow {
            label: "everything else".into(),
            before,
            after: rest.iter().map(|row| row.after).sum(),
        });
    }
    rows
}
