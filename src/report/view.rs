//! All that a report can say about a recording.

use super::notes::notes;
use crate::compare::{Comparison, Slowdown};
use crate::diagnose::{Diagnosis, Note, diagnose, words};
use crate::ledger::{Path, Profile, Readings, ranked};
use crate::recording::{DebuggerKind, Recording};
use anyhow::{Context, Result};

pub struct View<'r> {
    pub readings: Readings<'r>,
    pub profiles: Vec<Profile<'r>>,
    pub slowdown: Option<Slowdown>,
    pub diagnosis: Diagnosis,
    pub notes: Vec<Note>,
}

impl<'r> View<'r> {
    pub fn of(recording: &'r Recording) -> Result<Self> {
        let readings = Readings::of(recording);
        let profiles: Vec<_> = recording.runs.iter().map(|run| Profile::of(run, &readings)).collect();
        let comparison = Comparison::among(&profiles).context("the recording holds no run")?;
        let (slowdown, diagnosis) = (comparison.slowdown(&readings), diagnose(comparison, &readings));
        let notes = notes(&readings, comparison);
        Ok(Self { readings, profiles, slowdown, diagnosis, notes })
    }

    pub fn comparison(&self) -> Comparison<'_, 'r> {
        Comparison::among(&self.profiles).expect("a view has a run")
    }

    /// Such as `debugged-1`.
    pub fn id_of(&self, index: usize) -> String {
        let name = name_of(&self.profiles[index]);
        format!("{name}-{}", self.profiles[..=index].iter().filter(|profile| name_of(profile) == name).count())
    }

    /// By name or id. Without one, the run that the summary explains.
    pub fn run(&self, wanted: Option<&str>) -> Result<&Profile<'r>> {
        let Some(wanted) = wanted else { return Ok(self.comparison().subject) };
        let Comparison { subject, native, .. } = self.comparison();
        let ids: Vec<_> = (0..self.profiles.len()).map(|index| self.id_of(index)).collect();
        let by_id = self.profiles.iter().zip(&ids).find(|(_, id)| *id == wanted).map(|(profile, _)| profile);
        let found = native.into_iter().chain([subject]).find(|profile| name_of(profile) == wanted).or(by_id);
        found.with_context(|| format!("there is no run named {wanted}; the recording has {}", words::list(&ids)))
    }

    /// Host time spent launching each kernel, the largest first.
    pub fn kernels(&self, profile: &Profile) -> Vec<(&'r str, f64)> {
        let launches = profile.entries.iter().filter(|entry| entry.path == Path::Launch);
        ranked(launches.filter_map(|entry| Some((self.readings.get(entry.stack?).kernel?, entry.seconds))))
    }
}

pub fn name_of(profile: &Profile) -> &'static str {
    if profile.is_debugged { "debugged" } else { "native" }
}

/// With its version where that is known.
pub fn debugger_of(profile: &Profile) -> Option<String> {
    let run = profile.run;
    let by_kind = || match profile.debugger? {
        DebuggerKind::Gdb => Some("gdb"),
        DebuggerKind::CudaGdb => Some("cuda-gdb"),
        DebuggerKind::Other => {
            let tracer =
                run.processes.iter().find(|process| matches!(process.role, crate::recording::Role::Debugger(_)))?;
            tracer.executable.rsplit('/').next()
        }
    };
    let name = run.debugger_version.as_deref().or_else(by_kind).unwrap_or("a debugger");
    profile.is_debugged.then(|| name.into())
}
