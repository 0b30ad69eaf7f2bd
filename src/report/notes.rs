//! Facts without seconds, which a reader needs in order to trust the rest.

use crate::compare::Comparison;
use crate::diagnose::words;
use crate::ledger::{Cost, Profile};
use crate::recording::{Cut, Exit, Obstacle, Recording, SamplerKind};
use serde::Serialize;

/// The stand-in for libcuda has this build id, "dbgprof stand-in" in hexadecimal.
const STAND_IN_BUILD_ID: &str = env!("DBGPROF_STAND_IN_BUILD_ID");
/// A blind spot smaller than this share of the run is not worth a line.
const WORTH_A_LINE: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub id: &'static str,
    pub summary: String,
}

pub fn notes(recording: &Recording, comparison: Comparison) -> Vec<Note> {
    let subject = comparison.subject;
    let has_stand_in = recording.modules.iter().any(|module| module.build_id.as_deref() == Some(STAND_IN_BUILD_ID));
    let is_unlike = comparison.native.is_some_and(|native| !native.run.is_cut())
        && !subject.run.is_cut()
        && comparison.baseline().is_none();
    let labelled = comparison.native.map(|native| (native, "The run alone")).into_iter();
    let label = if comparison.native.is_some() { "The debugged run" } else { "The run" };
    let endings = labelled
        .chain([(subject, label)])
        .map(|(profile, label)| ("ending", ending(profile).map(|how| format!("{label} {how}."))));
    let others = [
        ("unlike-runs", is_unlike.then(|| "The two runs ended differently, so their times are not compared.".into())),
        ("damaged", recording.damage.map(|damage| format!("The recording {damage}; this is its readable part."))),
        (
            "stand-in-driver",
            has_stand_in.then(|| "This libcuda is dbgprof's stand-in, not NVIDIA's driver. No GPU was used.".into()),
        ),
        ("no-running-stacks", blindness(subject)),
    ];
    endings.chain(others).filter_map(|(id, summary)| Some(Note { id, summary: summary? })).collect()
}

fn ending(profile: &Profile) -> Option<String> {
    let end = profile.run.end.as_ref()?;
    let after = words::seconds(end.at.seconds());
    Some(match (&end.cut, end.exit) {
        (Some(Cut::Duration), _) => format!("was cut short by --duration after {after}"),
        (Some(Cut::Interrupted(signal)), _) => format!("was cut short by {signal} after {after}"),
        (Some(Cut::DeviceException(name)), _) => format!("was ended by a device exception: {name}"),
        (None, Some(Exit::Code(0))) => return None,
        (None, Some(Exit::Code(code))) => format!("exited with status {code}"),
        (None, Some(Exit::Signal(signal))) => format!("was ended by {signal}"),
        (None, None) => "was abandoned by the debugger".into(),
    })
}

fn blindness(profile: &Profile) -> Option<String> {
    let share = profile.share(profile.cost(Cost::Unknown));
    let why = match profile.run.obstacles.first() {
        _ if profile.run.start.sampler == SamplerKind::Passive => "--sampler passive takes none of a running thread",
        Some(Obstacle::PtraceDenied) => {
            "ptrace was refused (a container needs --cap-add SYS_PTRACE; a setuid program cannot be read)"
        }
        Some(Obstacle::ForeignTracer) => {
            "its tracer is not a gdb that dbgprof started, so a running thread cannot be read"
        }
        Some(Obstacle::SignalInUse) => {
            "it blocks or handles SIGWINCH, which dbgprof needs for a running thread under a debugger"
        }
        None => return None,
    };
    (share >= WORTH_A_LINE)
        .then(|| format!("The program has no stacks for {} of the run: {why}.", words::percent(share)))
}
