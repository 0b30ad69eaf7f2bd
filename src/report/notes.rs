//! Facts without seconds, which a reader needs in order to trust the rest.

use crate::analysis::compare::Comparison;
use crate::analysis::diagnose::{Note, gpu_notes, words};
use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::{
    EarlyEndReason, PerfRestriction, ProgramExit, Recording, SamplerKind, SamplingObstacle, THREAD_LIMIT,
};

/// The stand-in for libcuda has this build id, "dbgprof stand-in" in hexadecimal.
const STAND_IN_BUILD_ID: &str = env!("DBGPROF_STAND_IN_BUILD_ID");
/// A blind spot smaller than this share of the run is not worth a line.
const WORTH_A_LINE: f64 = 0.05;

/// Most users get this one at every run, so it is no warning.
pub const SAMPLER_NOTE: &str = "sampler";

pub const OPEN_YAMA: &str = "sudo sysctl kernel.yama.ptrace_scope=0";

pub fn notes(readings: &ClassifiedStacks, comparison: Comparison) -> Vec<Note> {
    let recording = readings.recording;
    let subject = comparison.subject;
    let exit = |profile: &RunLedger| profile.run.end.as_ref().and_then(|end| end.exit);
    let has_odd_endings = [true, false].iter().any(|&is_debugged| comparison.series(is_debugged).has_odd_endings);
    let is_unlike = comparison.native.is_some_and(|native| !native.run.is_cut())
        && !subject.run.is_cut()
        && exit(subject) != comparison.native.and_then(exit);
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
            has_stand_in(recording)
                .then(|| "This libcuda is dbgprof's stand-in, not NVIDIA's driver. No GPU was used.".into()),
        ),
        (
            "held-throughout",
            subject
                .was_held_throughout()
                .then(|| "The debugger held the program all the time, so nothing shows how fast it runs.".into()),
        ),
        ("no-running-stacks", blindness(subject)),
        (
            "unlike-repeats",
            has_odd_endings.then(|| {
                "Later runs ended unlike the first, and are left out. Does the program need --prepare?".into()
            }),
        ),
        (
            "too-many-threads",
            subject.run.obstacles.contains(&SamplingObstacle::TooManyThreads).then(|| {
                format!(
                    "The program had over {} threads at once. The later ones were not watched.",
                    words::count(THREAD_LIMIT as u64)
                )
            }),
        ),
        (SAMPLER_NOTE, sampler(subject)),
        ("unsampled", gap(subject)),
        ("progress", progress(comparison)),
        ("cold-first-run", coldness(comparison, readings)),
    ];
    endings
        .chain(others)
        .filter_map(|(id, summary)| Some(Note { id, summary: summary? }))
        .chain(gpu_notes(recording, subject))
        .collect()
}

pub fn has_stand_in(recording: &Recording) -> bool {
    recording.modules.iter().any(|module| module.build_id.as_deref() == Some(STAND_IN_BUILD_ID))
}

fn ending(profile: &RunLedger) -> Option<String> {
    let end = profile.run.end.as_ref()?;
    let after = words::seconds(end.at.seconds());
    Some(match (&end.cut, end.exit) {
        (Some(_), _) if profile.run.start.attached_to.is_some() => return None,
        (None, _) if profile.run.start.attached_to.is_some() => format!("ended {after} after dbgprof had attached"),
        (Some(EarlyEndReason::Duration), _) => format!("was cut short by --duration after {after}"),
        (Some(EarlyEndReason::Interrupted(signal)), _) => format!("was cut short by {signal} after {after}"),
        (Some(EarlyEndReason::DeviceException(name)), _) => format!("was ended by a device exception: {name}"),
        (None, Some(ProgramExit::Code(0))) => return None,
        (None, Some(ProgramExit::Code(code))) => format!("exited with status {code}"),
        (None, Some(ProgramExit::Signal(signal))) => format!("was ended by {signal}"),
        (None, None) => "was abandoned by the debugger".into(),
    })
}

fn sampler(profile: &RunLedger) -> Option<String> {
    let (start, is_short_of_rings) =
        (&profile.run.start, profile.run.obstacles.contains(&SamplingObstacle::OutOfRings));
    let words = match (start.sampler, start.perf_limit) {
        (SamplerKind::Perf, _) if is_short_of_rings => {
            "Some threads were sampled by ptrace: perf_event ran out of locked memory or descriptors (ulimit -l, -n)."
        }
        (SamplerKind::Perf, None) if profile.run.obstacles.contains(&SamplingObstacle::DeepStacks) => {
            "Some threads were sampled by ptrace: their stacks are deeper than the 64 KB that perf_event copies."
        }
        (_, None) => return None,
        (SamplerKind::Perf, _) => {
            "perf_event may not see the kernel here: time in system calls and page faults went to other stacks."
        }
        (_, Some(PerfRestriction::NoKernelTime)) => {
            "Sampled by ptrace: perf_event would miss kernel time (perf_event_paranoid)."
        }
        (_, Some(PerfRestriction::Refused)) => {
            "Sampled by ptrace: perf_event is refused (seccomp or perf_event_paranoid)."
        }
        (_, Some(PerfRestriction::LockedMemory)) => "Sampled by ptrace: perf_event gets no locked memory (ulimit -l).",
    };
    Some(words.into())
}

fn gap(profile: &RunLedger) -> Option<String> {
    let gap = profile.cost(Cost::Unsampled) - profile.run.start.delay.min(profile.run.wall()).seconds();
    (gap > 0.1 && gap >= WORTH_A_LINE * profile.active()).then(|| {
        format!("dbgprof itself did not run for {}. That time is in the total, but in no finding.", words::seconds(gap))
    })
}

fn progress(comparison: Comparison) -> Option<String> {
    let Comparison { subject, native, .. } = comparison;
    if !native.is_some_and(|native| native.run.is_cut() || subject.run.is_cut()) {
        return None;
    }
    Some(match (&subject.run.start.progress, comparison.seconds_per_unit()) {
        (_, Some(_)) if comparison.baseline.is_none() => return None,
        (_, Some(_)) => "The \"alone\" column is scaled to the work that the debugged run got through.".into(),
        (Some(pattern), None) => {
            format!("Fewer than two lines matched --progress '{pattern}' in one of the runs, so they are not compared.")
        }
        (None, None) => {
            "To measure the ratio of cut runs, name a line of output that marks a unit of work: --progress REGEX."
                .into()
        }
    })
}

fn coldness(comparison: Comparison, readings: &ClassifiedStacks) -> Option<String> {
    let cold = [(false, "alone"), (true, "under the debugger")]
        .into_iter()
        .filter(|&(is_debugged, _)| comparison.series(is_debugged).began_cold());
    let cold: Vec<_> = cold.map(|(_, kind)| kind).collect();
    if !cold.is_empty() {
        return Some(format!(
            "The first run {} was slower than all later ones, as with a cold cache, and is left out.",
            words::list(&cold)
        ));
    }
    let compiling =
        |profile: &RunLedger| profile.seconds(|entry| entry.stack.is_some_and(|stack| readings.get(stack).in_jit));
    let native = comparison.baseline?.profile;
    let (alone, debugged) = (compiling(native), compiling(comparison.subject));
    (native.share(alone) >= 0.1 && debugged < alone / 2.0).then(|| {
        format!(
            "The run alone spent {} compiling PTX, which the debugged run found cached. Use --repeat 3.",
            words::seconds(alone)
        )
    })
}

fn blindness(profile: &RunLedger) -> Option<String> {
    let (run, obstacle) = (profile.run, profile.run.obstacles.first());
    let is_refused = obstacle.is_some_and(|obstacle| obstacle.forbids_all_stacks());
    let unseen = |entry: &LedgerEntry| entry.cost == Cost::Unknown || (is_refused && entry.stack.is_none());
    let share = profile.share(profile.watched_entries().filter(|entry| unseen(entry)).map(|entry| entry.seconds).sum());
    let as_root = format!(
        "`sudo dbgprof attach {}` gets them",
        run.start.attached_to.map_or("PID".into(), |pid| pid.to_string())
    );
    let why = match obstacle {
        Some(SamplingObstacle::OtherUser) => &format!("it is another user's process. {as_root}"),
        Some(SamplingObstacle::Yama) => &format!(
            "Yama lets only its ancestors read it. {as_root}; so does `{OPEN_YAMA}`, \
             or starting the session with `dbgprof run`"
        ),
        _ if profile.run.start.sampler == SamplerKind::Passive => "--sampler passive takes none of a running thread",
        Some(SamplingObstacle::PtraceDenied) => {
            "ptrace was refused (a container needs --cap-add SYS_PTRACE; a setuid program cannot be read)"
        }
        Some(SamplingObstacle::ForeignTracer) => {
            "its tracer is not a gdb that dbgprof watches in its own pid namespace, so a running thread cannot be read"
        }
        Some(SamplingObstacle::SignalInUse) => {
            "it blocks or handles SIGWINCH, which dbgprof needs for a running thread under a debugger"
        }
        Some(SamplingObstacle::OutOfRings | SamplingObstacle::DeepStacks | SamplingObstacle::TooManyThreads) | None => {
            return None;
        }
    };
    (share >= WORTH_A_LINE)
        .then(|| format!("The program has no stacks for {} of the run: {why}.", words::percent(share)))
}
