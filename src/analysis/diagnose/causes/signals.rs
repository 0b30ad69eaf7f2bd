//! `signals`: each signal stops the program, even one that the debugger passes on in silence.

use crate::analysis::diagnose::{CauseId, EntriesLeftToDiagnose, Evidence, Finding, late_attach};
use crate::analysis::ranked;
use crate::analysis::stop_reasons::StopReason;
use crate::debugger::gdb;
use crate::recording::SignalNumber;

pub const ID: CauseId = CauseId("signals");

/// Go reads its settings from this variable, separated by commas.
const GO_SETTINGS: &str = "GODEBUG";

pub(super) fn find(unclaimed: &mut EntriesLeftToDiagnose) -> Option<Finding> {
    let forks = super::fork_churn::forks(unclaimed);
    let selected = unclaimed
        .stops(|reason| matches!(reason, StopReason::Signal(signal) if !(forks && signal == SignalNumber::CHILD)));
    let by_signal = ranked(unclaimed.entries(&selected).filter_map(|entry| match entry.reason() {
        Some(StopReason::Signal(signal)) => Some((signal, entry.seconds)),
        _ => None,
    }));
    let &(signal, _) = by_signal.first()?;
    let finding = unclaimed.take_stops(ID, format!("The debugger stops the program for each {signal}"), &selected)?;
    let is_go_preemption = signal == SignalNumber::URGENT
        && unclaimed.ledger.entries.iter().any(|entry| unclaimed.stack_fits(entry, |class| class.in_go));
    let finding = if is_go_preemption { without_go_preemption(finding, unclaimed) } else { finding };
    let finding = match unclaimed.answers.announced(signal) {
        true => finding.with_commands(
            &unclaimed.answers,
            &[&gdb::pass_silently(signal)],
            "to make each stop shorter; the stops remain",
        ),
        false => finding.with_evidence(Evidence::Observation(
            "`handle … nostop noprint` hides such a stop and does not remove it.",
        )),
    };
    Some(match signal {
        _ if is_go_preemption => finding,
        // Nobody sends these. A runtime that survives them, such as a JVM, faults on purpose.
        SignalNumber::SEGV | SignalNumber::BUS | SignalNumber::FPE | SignalNumber::ILL => finding
            .with_evidence(Evidence::Observation("The program's runtime causes these faults itself, and handles them."))
            .with_remedy(late_attach::remedy(unclaimed, "just before the part that you debug")),
        _ => finding
            .with_remedy(format!("have fewer {signal}s sent while you debug: slow down or turn off what sends them")),
    })
}

/// The remedy keeps the settings that the program already has.
fn without_go_preemption(finding: Finding, unclaimed: &EntriesLeftToDiagnose) -> Finding {
    let given = unclaimed.ledger.variable(GO_SETTINGS).filter(|given| !given.is_empty());
    let settings: Vec<_> = given.into_iter().chain(["asyncpreemptoff=1"]).collect();
    let purpose = "so that Go sends none; a loop without calls then delays the garbage collector";
    finding.with_variable(GO_SETTINGS, &settings.join(","), purpose)
}
