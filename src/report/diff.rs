//! All that a comparison of two recordings can say.

use super::View;
use super::environment::{EnvironmentSection, environment};
use super::phrases::row_label;
use super::rows::{SecondsRow, SecondsTable};
use super::view::{debugger_of, name_of};
use crate::analysis::compare::{Baseline, FunctionKey, FunctionMatcher};
use crate::analysis::diagnose::words;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::ranked;
use crate::analysis::stacks::{CodeOwner, owner_of};
use crate::cuda::CudaPath;
use crate::cuda::device_attributes::is_heading_of_devices;
use serde::Serialize;
use std::collections::BTreeMap;

/// A smaller change, in seconds, rounds to none.
const VISIBLE: f64 = 0.005;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub view: &'a View<'a>,
    pub profile: &'a RunLedger<'a>,
}

/// Seconds before and after.
pub struct Pair<K> {
    pub key: K,
    pub before: f64,
    pub after: f64,
}

#[derive(Serialize)]
pub struct Difference {
    pub name: String,
    /// `None` where that recording does not have it.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|value| value.as_deref().unwrap_or("(absent)"));
        write!(f, "{}: {before} → {after}", self.name)
    }
}

/// Its lists have the largest change first.
pub struct Diff<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
    /// What the seconds before were multiplied by, for the same work.
    pub scale: f64,
    pub headline: String,
    pub notes: Vec<String>,
    pub ledger: Vec<Pair<(CudaPath, Cost)>>,
    pub findings: Vec<Pair<&'static str>>,
    pub functions: Vec<Pair<FunctionKey<'a>>>,
    pub environment: Vec<Difference>,
}

impl<'a> Diff<'a> {
    pub fn of(before: (&'a View<'a>, &'a RunLedger<'a>), after: (&'a View<'a>, &'a RunLedger<'a>)) -> Self {
        let [before, after] = [before, after].map(|(view, profile)| Side { view, profile });
        let matched = Baseline::of(before.profile, after.profile);
        let baseline = matched.unwrap_or(Baseline { profile: before.profile, scale: 1.0 });
        let (alignment, scale) = (alignment(before, after), baseline.scale);
        let functions = |side: Side<'a>| alignment.seconds(side.profile, &side.view.readings);
        let findings = |side: Side<'a>| {
            let is_explained = std::ptr::eq(side.profile, side.view.comparison().subject);
            side.view
                .diagnosis
                .findings
                .iter()
                .filter(move |_| is_explained)
                .map(|finding| (finding.id, finding.seconds))
        };
        Self {
            before,
            after,
            scale,
            headline: headline(baseline, after.profile, matched.is_some()),
            notes: notes(before, after, matched),
            ledger: pairs(baseline.rows(), after.profile.rows(), 1.0),
            findings: pairs(findings(before), findings(after), scale),
            functions: pairs(functions(before), functions(after), scale),
            environment: differences(before, after),
        }
    }

    pub(super) fn alignment(&self) -> FunctionMatcher<'a> {
        alignment(self.before, self.after)
    }

    pub(super) fn environment_title(&self) -> &'static str {
        if self.environment.is_empty() {
            "Nothing that was recorded of the environment has changed"
        } else {
            "What changed in the environment"
        }
    }

    /// Those that have a row.
    pub(super) fn tables(&self, limit: usize) -> Vec<SecondsTable> {
        let table = |title, rows: Vec<SecondsRow>| {
            let rows: Vec<_> = rows
                .into_iter()
                .filter(|row| row.after.max(row.before.unwrap_or(0.0)) >= VISIBLE)
                .take(limit)
                .collect();
            (!rows.is_empty()).then(|| SecondsTable::of_changes(title, &rows))
        };
        let by_label = |side: fn(&Pair<(CudaPath, Cost)>) -> f64| {
            ranked(self.ledger.iter().map(|pair| (row_label(pair.key.0, pair.key.1), side(pair))))
        };
        let ledger = pairs(by_label(|pair| pair.before), by_label(|pair| pair.after), 1.0);
        let functions = self.functions.iter().filter(|pair| is_telling(&pair.key));
        [
            table("Findings", self.findings.iter().map(|pair| pair.row(pair.key.into())).collect()),
            table("Where the time went", ledger.iter().map(|pair| pair.row(pair.key.clone())).collect()),
            table(
                "Functions, with their callees",
                functions
                    .map(|pair| {
                        pair.row(format!("{} ({})", super::escape::shortened(&pair.key.name, 60), pair.key.module))
                    })
                    .collect(),
            ),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl<K> Pair<K> {
    fn row(&self, label: String) -> SecondsRow {
        SecondsRow { label, before: Some(self.before), after: self.after }
    }
}

/// Between a caller and a public function lies a chain of frames that all have the same change.
fn is_telling(FunctionKey { name, module }: &FunctionKey) -> bool {
    let is_private = name.contains("+0x") || name.starts_with('_') || name.starts_with("libcudart_static");
    match owner_of(module, Some(name)) {
        CodeOwner::User => name != "_start",
        CodeOwner::Stub => false,
        _ => !is_private,
    }
}

fn alignment<'a>(before: Side<'a>, after: Side<'a>) -> FunctionMatcher<'a> {
    let [before, after] = [before, after].map(|side| (side.view.readings.recording, &*side.profile.program));
    FunctionMatcher::of(before, after)
}

fn pairs<K: Ord>(
    before: impl IntoIterator<Item = (K, f64)>,
    after: impl IntoIterator<Item = (K, f64)>,
    scale: f64,
) -> Vec<Pair<K>> {
    let mut both: BTreeMap<K, (f64, f64)> =
        before.into_iter().map(|(key, seconds)| (key, (seconds * scale, 0.0))).collect();
    after.into_iter().for_each(|(key, seconds)| both.entry(key).or_default().1 = seconds);
    let mut pairs: Vec<_> = both.into_iter().map(|(key, (before, after))| Pair { key, before, after }).collect();
    pairs.sort_by(|a, b| (b.after - b.before).abs().total_cmp(&(a.after - a.before).abs()));
    pairs
}

fn headline(before: Baseline, after: &RunLedger, is_same_work: bool) -> String {
    let time = |profile: &RunLedger| if before.scale == 1.0 { profile.active() } else { profile.watched() };
    let (then, now) = (time(before.profile) * before.scale, time(after));
    let ratio = match now / then {
        _ if !is_same_work || then.min(now) < super::headline::SHORTEST_COMPARABLE => String::new(),
        ratio if ratio >= super::headline::NOTICEABLE => format!(" ({} slower)", words::ratio(ratio)),
        ratio if 1.0 / ratio >= super::headline::NOTICEABLE => format!(" ({} faster)", words::ratio(1.0 / ratio)),
        _ => " (about as fast)".into(),
    };
    let how = |profile| debugger_of(profile).map_or("alone".into(), |debugger| format!("under {debugger}"));
    let (then, now) = (words::seconds(then), words::seconds(now));
    let (first, second) = (&before.profile.program, &after.program);
    let second = if first == second { String::new() } else { format!("{second} ") };
    format!("{first} took {then} before, {}, and {second}{now} after, {}{ratio}", how(before.profile), how(after))
}

fn notes(before: Side, after: Side, matched: Option<Baseline>) -> Vec<String> {
    let work = match matched {
        None => Some(
            "The runs were cut short, ended differently or were not sampled throughout, so their seconds may stand for different amounts of work.",
        ),
        Some(baseline) if baseline.scale != 1.0 => {
            Some("The seconds before are scaled to the units of progress that the run after got through.")
        }
        Some(_) => None,
    };
    let kinds =
        (name_of(before.profile) != name_of(after.profile)).then_some("Only one of the two runs had a debugger.");
    let damage = [("before", before), ("after", after)].into_iter().filter_map(|(which, side)| {
        Some(format!("The recording {which} {}; this is its readable part.", side.view.readings.recording.damage?))
    });
    work.into_iter().chain(kinds).map(String::from).chain(damage).collect()
}

/// A section that only one recording has is no change: the other was not asked, or its probe failed.
fn differences(before: Side, after: Side) -> Vec<Difference> {
    let [before, after] = [before, after].map(|side| environment(side.view.readings.recording, side.profile));
    let is_repeated =
        |section: &EnvironmentSection, name: &str| std::ptr::eq(section, &after[0]) && is_heading_of_devices(name);
    let mut differences: Vec<Difference> = Vec::new();
    for section in &after {
        let Some(earlier) = before.iter().find(|other| other.title == section.title) else { continue };
        let [then, now]: [BTreeMap<_, _>; 2] = [earlier, section].map(|section| section.facts().collect());
        let names = section
            .facts()
            .chain(earlier.facts())
            .map(|(name, _)| name)
            .filter(|_| !then.is_empty() && !now.is_empty());
        // The first section repeats some facts of the GPUs' own, which is compared only if both have it.
        for name in names.filter(|name| then.get(name) != now.get(name) && !is_repeated(section, name)) {
            let [before, after] = [&then, &now].map(|facts| facts.get(name).map(ToString::to_string));
            if differences.iter().all(|known| known.name != name && known.name != name.trim_start_matches("cuda ")) {
                differences.push(Difference { name: name.into(), before, after });
            }
        }
    }
    differences
}
