//! `signals`: each signal stops the program, even one that the debugger passes on in silence.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, DebuggersReport, Description, FindingParts, FindingRule, Suspicion};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reproducer_event::ReproducerEvent;
use crate::analysis::ranked;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::SMALLEST_MENTIONED_SHARE;
use crate::debugger::gdb;
use crate::recording::SignalNumber;

/// Go reads its settings from this variable, separated by commas.
const GO_SETTINGS: &str = "GODEBUG";

pub(super) const CAUSE: Cause = Cause {
    name: "signals",
    claim: |_| Claim::stops(|reason| matches!(reason, StopReason::Signal(_))),
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count,
        reproducer: |_| Some(ReproducerEvent::Signal),
    }),
    suspicion: Some(suspicion),
};

/// The signals that take a noticeable part of the time, the most costly first. The debugger's own counts are used beside the
/// samples, which can miss one of two signals that take turns.
fn costly_signals(time: &CauseTime) -> Vec<SignalNumber> {
    let sampled = ranked(time.entries.iter().filter_map(|entry| match entry.reason() {
        Some(StopReason::Signal(signal)) => Some((signal, entry.seconds)),
        _ => None,
    }));
    let announced =
        ranked(time.inputs.ledger.run.session.announced.signals.iter().map(|&(signal, count)| (signal, count as f64)));
    let mut signals = Vec::new();
    for sizes in [sampled, announced] {
        let all: f64 = sizes.iter().map(|(_, size)| size).sum();
        for (signal, size) in sizes {
            // A signal that came once may be the crash that the user is after.
            let is_frequent = announcements_of(time.inputs, signal) != 1;
            if size >= SMALLEST_MENTIONED_SHARE * all
                && (is_frequent || signals.is_empty())
                && !signals.contains(&signal)
            {
                signals.push(signal);
            }
        }
    }
    signals
}

fn announcements_of(inputs: &DiagnosisInputs, signal: SignalNumber) -> u64 {
    let mut announced = inputs.ledger.run.session.announced.signals.iter();
    announced.find(|(other, _)| *other == signal).map_or(0, |&(_, count)| count)
}

fn describe(time: &CauseTime) -> Description {
    let inputs = time.inputs;
    let signals = costly_signals(time);
    let names: Vec<_> = signals.iter().map(ToString::to_string).collect();
    let mut evidence = Vec::new();
    let mut remedies = Vec::new();

    let is_in_go = inputs.ledger.entries.iter().any(|entry| inputs.stack_fits(entry, |class| class.in_go));
    let is_go_preemption = signals.first() == Some(&SignalNumber::URGENT) && is_in_go;
    if is_go_preemption {
        remedies.push(without_go_preemption(inputs));
    }
    let announced: Vec<_> =
        signals.iter().copied().filter(|signal| inputs.debugger.announced_signals.contains(signal)).collect();
    if !announced.is_empty() {
        remedies
            .push(Advice::commands([gdb::pass_silently(&announced)], "to make each stop shorter; the stops remain"));
    } else if !inputs.debugger.is_foreign {
        evidence.push(Evidence::Observation("`handle … nostop noprint` hides such a stop and does not remove it."));
    }
    // Nobody sends these. A runtime that survives them, such as a JVM, faults on purpose.
    if let Some(&(SignalNumber::SEGV | SignalNumber::BUS | SignalNumber::FPE | SignalNumber::ILL)) = signals.first() {
        evidence.push(Evidence::Observation("The program's runtime causes these faults itself, and handles them."));
        remedies.push(Advice::attach_late(inputs, "just before the part that you debug"));
    } else if !is_go_preemption {
        let plural = names.join("s and ");
        remedies.push(Advice::by_hand(format!(
            "have fewer {plural}s sent while you debug: slow down or turn off what sends them"
        )));
    }
    let title = format!("The debugger stops the program for each {}", names.join(" and "));
    Description { title, places: time.places(), evidence, remedies }
}

/// The remedy keeps the settings that the program already has.
fn without_go_preemption(inputs: &DiagnosisInputs) -> Advice {
    let given = inputs.ledger.variable(GO_SETTINGS).filter(|given| !given.is_empty());
    let settings: Vec<_> = given.into_iter().chain(["asyncpreemptoff=1"]).collect();
    let purpose = "so that Go sends none; a loop without calls then delays the garbage collector";
    Advice::variable(GO_SETTINGS, settings.join(","), purpose)
}

fn count(time: &CauseTime) -> Option<EventCount> {
    let counts: Vec<_> = costly_signals(time).into_iter().map(|signal| announcements_of(time.inputs, signal)).collect();
    let announced = if counts.contains(&0) { 0 } else { counts.into_iter().fold(0, u64::saturating_add) };
    time.counted_in_run(FindingEventKind::Signal, announced).or_else(|| time.host_stops(FindingEventKind::Signal, 1.0))
}

fn suspicion(time: &CauseTime) -> Option<Suspicion> {
    let inputs = time.inputs;
    let has_occurred = !inputs.debugger.announced_signals.is_empty();
    inputs.is_traced().then(|| Suspicion {
        name: "signals",
        seen: inputs.stopped_for(|reason| matches!(reason, StopReason::Signal(_))),
        hidden: inputs.unexplained_stops(),
        report: if has_occurred { DebuggersReport::Occurred } else { DebuggersReport::Nothing },
    })
}
