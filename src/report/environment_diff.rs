//! Lists the facts of the environment that differ between two recordings.

use super::environment::environment;
use crate::analysis::diff::RecordingDiff;
use crate::cuda::device_attributes::is_heading_of_devices;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize, schemars::JsonSchema)]
pub struct RunContextChange {
    pub name: String,
    /// `None` where that recording does not have the fact.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl std::fmt::Display for RunContextChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|value| value.as_deref().unwrap_or("(absent)"));
        write!(f, "{}: {before} → {after}", self.name)
    }
}

pub fn title(changes: &[RunContextChange]) -> &'static str {
    match changes {
        [] => "Nothing that was recorded of the environment has changed",
        _ => "What changed in the environment",
    }
}

/// A section that only one recording has is no change, since the other was not asked for it or its probe failed.
pub fn environment_changes(diff: &RecordingDiff) -> Vec<RunContextChange> {
    let [before, after] = [diff.before, diff.after].map(|side| environment(side.analysis.recording(), side.ledger));
    let mut changes: Vec<RunContextChange> = Vec::new();
    for (index, section) in after.iter().enumerate() {
        let Some(earlier) = before.iter().find(|other| other.title == section.title) else { continue };
        let [then, now]: [BTreeMap<_, _>; 2] = [earlier, section].map(|section| section.facts().collect());
        if then.is_empty() || now.is_empty() {
            continue;
        }
        // The first section repeats some facts from the section on GPUs, where they are compared.
        let is_repeated = |name| index == 0 && is_heading_of_devices(name);
        let names = section.facts().chain(earlier.facts()).map(|(name, _)| name);
        for name in names.filter(|name| then.get(name) != now.get(name) && !is_repeated(name)) {
            let [before, after] = [&then, &now].map(|facts| facts.get(name).map(ToString::to_string));
            if changes.iter().all(|known| known.name != name && known.name != name.trim_start_matches("cuda ")) {
                changes.push(RunContextChange { name: name.into(), before, after });
            }
        }
    }
    changes
}
