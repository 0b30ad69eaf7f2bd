//! All that a report can say about a recording.

use super::headline::{headline, set_aside};
use super::job::Job;
use super::notes::notes;
use crate::analysis::compare::{Comparison, RankComparison, RunPair, Slowdown};
use crate::analysis::diagnose::{Diagnosis, Note, diagnose, words};
use crate::analysis::ledger::{ReportFilter, RunLedger, RunObservations, RunSelection};
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;
use crate::cuda::CudaPath;
use crate::recording::{DebuggerKind, ProcessRole, Recording};
use anyhow::{Context, Result};

pub struct View<'r> {
    pub readings: ClassifiedStacks<'r>,
    /// By run.
    wholes: Vec<RunLedger<'r>>,
    parts: Option<(Part, Vec<RunLedger<'r>>)>,
    pairing: RunPair,
    /// This and the slowdown are always of whole runs.
    pub headline: String,
    pub slowdown: Option<Slowdown>,
    pub diagnosis: Diagnosis,
    pub notes: Vec<Note>,
    /// For the ranks of a parallel job. All else is then about one of them.
    pub job: Option<Job>,
}

/// What a filter picks from each run. It outlasts a change of the recording's names.
pub struct Part {
    pub caption: String,
    selections: Vec<RunSelection>,
    is_same_work: bool,
}

impl Part {
    /// `None` for all of it.
    pub fn of(recording: &Recording, filter: &ReportFilter) -> Option<Self> {
        let readings = (!filter.is_empty()).then(|| ClassifiedStacks::of(recording))?;
        let selections: Vec<_> = recording.runs.iter().map(|run| filter.select(run, &readings)).collect();
        let has_thread =
            |selection: &RunSelection| selection.threads.as_ref().is_none_or(|threads| threads.contains(&true));
        let is_same_work = !filter.has_window() && selections.iter().all(has_thread);
        Some(Self { caption: filter.to_string(), selections, is_same_work })
    }
}

impl<'r> View<'r> {
    pub fn of(recording: &'r Recording) -> Result<Self> {
        Self::of_part(recording, None)
    }

    pub fn of_part(recording: &'r Recording, part: Option<Part>) -> Result<Self> {
        let readings = ClassifiedStacks::of(recording);
        let (mut wholes, mut shown) = (Vec::new(), Vec::new());
        for (index, run) in recording.runs.iter().enumerate() {
            let evidence = RunObservations::of(run, &readings);
            wholes.push(evidence.profile(&RunSelection::default()));
            shown.extend(part.as_ref().map(|part| evidence.profile(&part.selections[index])));
        }
        let job = RankComparison::of(&wholes, &readings).map(|ranks| {
            let of_rank = |index| diagnose(RunPair::of_rank(index).compare(&wholes, &wholes), &readings).findings;
            let [slowest, typical] = [ranks.slowest, ranks.typical].map(of_rank);
            Job::of(ranks, &wholes, &readings, [&slowest, &typical])
        });
        let pairing = job.as_ref().map(|job| RunPair::of_rank(job.ranks.shown())).or_else(|| RunPair::of(&wholes));
        let pairing = pairing.context("the recording holds no run")?;
        let whole = pairing.compare(&wholes, &wholes);
        let slowdown = whole.slowdown(&readings);
        let (headline, mut notes) = (headline(whole, slowdown), notes(&readings, whole));
        notes.extend(part.as_ref().map(|part| {
            let part_of_run = &shown[pairing.subject];
            let summary = format!(
                "What follows is only {}: {}{}.",
                part.caption,
                words::seconds(part_of_run.active()),
                set_aside(part_of_run)
            );
            Note { id: "filtered", summary }
        }));
        let pairing =
            if part.as_ref().is_none_or(|part| part.is_same_work) { pairing } else { pairing.without_baseline() };
        let diagnosis = diagnose(pairing.compare(&wholes, if part.is_some() { &shown } else { &wholes }), &readings);
        let parts = part.map(|part| (part, shown));
        Ok(Self { readings, wholes, parts, pairing, headline, slowdown, diagnosis, notes, job })
    }

    /// By run, with what the filter leaves of each.
    pub fn profiles(&self) -> &[RunLedger<'r>] {
        self.parts.as_ref().map_or(&self.wholes, |(_, profiles)| profiles)
    }

    pub fn caption(&self) -> Option<&str> {
        self.parts.as_ref().map(|(part, _)| &*part.caption)
    }

    pub(super) fn selection(&self, profile: &RunLedger) -> RunSelection {
        let index = self.profiles().iter().position(|other| std::ptr::eq(other, profile));
        self.parts.as_ref().zip(index).map(|((part, _), index)| part.selections[index].clone()).unwrap_or_default()
    }

    pub fn comparison(&self) -> Comparison<'_, 'r> {
        self.pairing.compare(&self.wholes, self.profiles())
    }

    /// By run, such as `debugged-1` or `rank-0`.
    pub fn ids(&self) -> Vec<String> {
        if let Some(job) = &self.job {
            return job.ranks.times.iter().map(|time| format!("rank-{}", time.rank)).collect();
        }
        let mut counts = [0; 2];
        let id = |profile: &RunLedger| {
            let count = &mut counts[usize::from(profile.is_debugged)];
            *count += 1;
            format!("{}-{count}", name_of(profile))
        };
        self.wholes.iter().map(id).collect()
    }

    /// By name or id. Without one, the run that the summary explains.
    pub fn run(&self, wanted: Option<&str>) -> Result<&RunLedger<'r>> {
        let Comparison { subject, native, .. } = self.comparison();
        let Some(wanted) = wanted else { return Ok(subject) };
        let ids = self.ids();
        let by_id = self.profiles().iter().zip(&ids).find(|(_, id)| *id == wanted).map(|(profile, _)| profile);
        let found = native.into_iter().chain([subject]).find(|profile| name_of(profile) == wanted).or(by_id);
        found.with_context(|| format!("there is no run named {wanted}; the recording has {}", words::list(&ids)))
    }

    /// Host time spent launching each kernel, the largest first.
    pub fn kernels(&self, profile: &RunLedger) -> Vec<(&'r str, f64)> {
        let launches = profile.entries.iter().filter(|entry| entry.path == CudaPath::Launch);
        ranked(launches.filter_map(|entry| Some((self.readings.get(entry.stack?).kernel?, entry.seconds))))
    }
}

pub fn name_of(profile: &RunLedger) -> &'static str {
    if profile.is_debugged { "debugged" } else { "native" }
}

/// With its version where that is known.
pub fn debugger_of(profile: &RunLedger) -> Option<String> {
    let run = profile.run;
    let by_kind = || match profile.debugger? {
        DebuggerKind::Gdb => Some("gdb"),
        DebuggerKind::CudaGdb => Some("cuda-gdb"),
        DebuggerKind::Sanitizer => Some("compute-sanitizer"),
        DebuggerKind::Other => {
            let tracer = run.processes.iter().find(|process| matches!(process.role, ProcessRole::Debugger(_)))?;
            tracer.executable.rsplit('/').next()
        }
    };
    let name = run.debugger_version.as_deref().or_else(by_kind).unwrap_or("a debugger");
    profile.is_debugged.then(|| name.into())
}
